find_package(PkgConfig REQUIRED)
pkg_check_modules(FUSE3 REQUIRED IMPORTED_TARGET fuse3) # Debian: libfuse3-dev

add_library(test_disk_image STATIC disk_image.cc)
target_link_libraries(test_disk_image PUBLIC prewal_core)

add_executable(test_fuse_disk fuse_disk_main.cc)
target_link_libraries(test_fuse_disk PRIVATE test_disk_image PkgConfig::FUSE3)

# A real ext4 or XFS for any test: see real_volume.h.
add_library(test_real_volume STATIC
  loop_disk.cc mount_namespace.cc real_volume.cc)
target_link_libraries(test_real_volume PUBLIC test_support)
add_dependencies(test_real_volume test_fuse_disk)
target_compile_definitions(test_real_volume PRIVATE
  PREWAL_TEST_FUSE_DISK="$<TARGET_FILE:test_fuse_disk>")

# One program for each engine, on the libraries that users get.
add_library(test_workload STATIC ledger.cc spare_witness.cc workload.cc)
add_library(test_engine_main OBJECT engine_main.cc time_warp.cc writer.cc)
target_include_directories(test_workload PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(test_engine_main PUBLIC test_workload)

add_executable(test_rocksdb rocksdb_engine.cc)
target_link_libraries(test_rocksdb PRIVATE test_engine_main prewal)

add_library(test_campaign STATIC
  campaign.cc crashed_wal.cc opener.cc oracle.cc outsider.cc route.cc
  snapshot.cc tally.cc)
target_link_libraries(test_campaign
  PUBLIC prewal_tools test_real_volume test_workload)
add_dependencies(test_campaign test_rocksdb)
if(PREWAL_WITH_LEVELDB)
  add_executable(test_leveldb leveldb_engine.cc)
  target_link_libraries(test_leveldb PRIVATE test_engine_main prewal_leveldb)
  add_dependencies(test_campaign test_leveldb)
  set(leveldb_program "$<TARGET_FILE:test_leveldb>")
endif()
if(PREWAL_WITH_PRELOAD)
  add_dependencies(test_campaign prewal_preload)
  set(preload "$<TARGET_FILE:prewal_preload>")
endif()
target_compile_definitions(test_campaign PRIVATE
  PREWAL_PRELOAD="${preload}"
  PREWAL_TEST_LEVELDB="${leveldb_program}"
  PREWAL_TEST_ROCKSDB="$<TARGET_FILE:test_rocksdb>")

# These run in every round of a soak.
foreach(target test_campaign test_disk_image test_engine_main test_workload)
  target_compile_options(${target} PRIVATE -O1)
endforeach()

prewal_add_test(power_cut
  SOURCES crash_test.cc journal_test.cc oracle_test.cc rig_test.cc
          small_disk_test.cc
  LIBRARIES test_campaign test_db test_disk_image)

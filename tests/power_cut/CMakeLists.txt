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

add_library(test_engines STATIC rocksdb_engine.cc workload.cc)
target_link_libraries(test_engines PUBLIC test_db)
if(PREWAL_WITH_LEVELDB)
  target_sources(test_engines PRIVATE leveldb_engine.cc)
  target_link_libraries(test_engines PUBLIC prewal_leveldb_env)
  target_compile_definitions(test_engines PUBLIC PREWAL_WITH_LEVELDB)
endif()

add_executable(test_engine engine_main.cc)
target_link_libraries(test_engine PRIVATE test_engines)

prewal_add_test(power_cut
  SOURCES campaign.cc crash_test.cc journal_test.cc oracle.cc rig_test.cc
          route.cc small_disk_test.cc
  LIBRARIES test_disk_image test_engines test_real_volume)
add_dependencies(power_cut_test test_engine)
if(PREWAL_WITH_PRELOAD)
  add_dependencies(power_cut_test prewal_preload)
  set(preload "$<TARGET_FILE:prewal_preload>")
endif()
target_compile_definitions(power_cut_test PRIVATE
  PREWAL_PRELOAD="${preload}" PREWAL_TEST_ENGINE="$<TARGET_FILE:test_engine>")

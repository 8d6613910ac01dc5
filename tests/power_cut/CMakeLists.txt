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

# The engine-free part of the crash tests: see route.h.
add_library(test_campaign STATIC campaign.cc oracle.cc workload.cc)
target_link_libraries(test_campaign PUBLIC test_real_volume)

add_executable(test_rocksdb_writer rocksdb_writer_main.cc)
target_link_libraries(test_rocksdb_writer PRIVATE test_campaign test_db)

prewal_add_test(power_cut
  SOURCES crash_test.cc rig_test.cc rocksdb_route.cc small_disk_test.cc
  LIBRARIES test_campaign test_db test_disk_image)
add_dependencies(power_cut_test test_rocksdb_writer)
target_compile_definitions(power_cut_test PRIVATE
  PREWAL_TEST_ROCKSDB_WRITER="$<TARGET_FILE:test_rocksdb_writer>")

add_executable(test_secondary secondary_main.cc)
target_link_libraries(test_secondary PRIVATE test_db)

prewal_add_test(rocksdb
  SOURCES info_log_test.cc readers_test.cc recovery_test.cc recycling_test.cc
          registry_test.cc repeated_append_test.cc writing_test.cc
  LIBRARIES test_db)
add_dependencies(rocksdb_test prewal test_secondary)
target_compile_definitions(rocksdb_test PRIVATE
  PREWAL_LIBRARY="$<TARGET_FILE:prewal>"
  PREWAL_TEST_SECONDARY="$<TARGET_FILE:test_secondary>")
if(RocksDB_DB_BENCH AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  target_compile_definitions(rocksdb_test PRIVATE
    PREWAL_DB_BENCH="${RocksDB_DB_BENCH}")
endif()

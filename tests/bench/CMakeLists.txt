prewal_add_test(bench
  SOURCES method_test.cc programs_test.cc summary_test.cc
  LIBRARIES test_support prewal_program)
add_dependencies(bench_test prewal_bench prewal_command prewal_db_bench)
target_compile_definitions(bench_test PRIVATE
  PREWAL_PROGRAMS="${PROJECT_BINARY_DIR}")
if(RocksDB_DB_BENCH AND NOT PREWAL_SANITIZER)
  target_compile_definitions(bench_test PRIVATE
    PREWAL_DB_BENCH="${RocksDB_DB_BENCH}")
endif()

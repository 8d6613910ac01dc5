# What the comparison programs share, beyond tools/measure.
add_library(prewal_program STATIC
  harness/activity.cc harness/chart.cc harness/program.cc harness/result.cc
  harness/result_file.cc harness/shell.cc harness/summary.cc)
target_link_libraries(prewal_program PUBLIC prewal_tools gflags)

if(PREWAL_WITH_ROCKSDB)
  add_executable(prewal_bench
    loads/database.cc loads/loads.cc prewal_bench_main.cc)
  target_link_libraries(prewal_bench PRIVATE prewal_program prewal)
  if(PREWAL_WITH_LEVELDB)
    target_sources(prewal_bench PRIVATE loads/leveldb_load.cc)
    target_link_libraries(prewal_bench PRIVATE prewal_leveldb)
    target_compile_definitions(prewal_bench PRIVATE PREWAL_WITH_LEVELDB)
  endif()

  add_executable(prewal_db_bench db_bench_main.cc loads/db_bench.cc)
  target_compile_definitions(prewal_db_bench
    PRIVATE PREWAL_ROCKSDB_VERSION="${RocksDB_VERSION}")
  target_link_libraries(prewal_db_bench PRIVATE prewal_program)
  add_dependencies(prewal_db_bench prewal)
  if(PREWAL_WITH_PRELOAD)
    add_dependencies(prewal_db_bench prewal_preload)
  endif()
endif()

if(PREWAL_WITH_PRELOAD)
  add_executable(prewal_myrocks_bench myrocks_main.cc)
  target_link_libraries(prewal_myrocks_bench PRIVATE prewal_program)
  add_dependencies(prewal_myrocks_bench prewal_preload)
endif()

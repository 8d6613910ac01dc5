# The method and the probe, with no engine.
add_library(prewal_measure STATIC
  harness/activity.cc
  harness/chart.cc
  harness/errors.cc
  harness/experiment.cc
  harness/libraries.cc
  harness/machine.cc
  harness/report.cc
  harness/shell.cc
  harness/statistics.cc
  harness/workspace.cc
  loads/raw_log.cc
  probe.cc)
set_source_files_properties(harness/libraries.cc PROPERTIES
  COMPILE_DEFINITIONS PREWAL_LIBDIR_FROM_BINDIR="${libdir_from_bindir}")
target_link_libraries(prewal_measure
  PUBLIC prewal_core nlohmann_json::nlohmann_json)

if(PREWAL_PORTABLE_TARGET) # It has no comparisons.
  return()
endif()

add_library(prewal_program STATIC harness/program.cc)
target_link_libraries(prewal_program PUBLIC prewal_measure gflags)

if(PREWAL_WITH_ROCKSDB)
  add_executable(prewal_bench
    loads/database.cc loads/loads.cc prewal_bench_main.cc)
  target_link_libraries(prewal_bench PRIVATE prewal_program prewal)
  if(PREWAL_WITH_LEVELDB)
    target_sources(prewal_bench PRIVATE loads/leveldb_load.cc)
    target_link_libraries(prewal_bench PRIVATE prewal_leveldb)
    target_compile_definitions(prewal_bench PRIVATE PREWAL_WITH_LEVELDB)
  endif()

  add_executable(prewal_db_bench db_bench_main.cc)
  target_link_libraries(prewal_db_bench PRIVATE prewal_program)
  add_dependencies(prewal_db_bench prewal)
endif()

if(PREWAL_WITH_PRELOAD)
  add_executable(prewal_myrocks_bench myrocks_main.cc)
  target_link_libraries(prewal_myrocks_bench PRIVATE prewal_program)
  add_dependencies(prewal_myrocks_bench prewal_preload)
endif()

# What the subcommands do, apart from flags and output. The tests and the
# comparison programs use it too.
add_library(prewal_tools STATIC
  common/executable.cc
  common/find_databases.cc
  common/in_use.cc
  common/open_databases.cc
  common/process_stats.cc
  common/survey.cc
  common/writers.cc
  measure/experiment.cc
  measure/interruptions.cc
  measure/machine.cc
  measure/raw_log.cc
  measure/report.cc
  measure/statistics.cc
  measure/workspace.cc
  pause/child.cc
  pause/stock_wals.cc
  probe/probe.cc
  probe/probe_report.cc
  trim/trim.cc)
target_compile_definitions(prewal_tools
  PRIVATE PREWAL_LIBDIR_FROM_BINDIR="${libdir_from_bindir}")
target_link_libraries(prewal_tools
  PUBLIC prewal_core nlohmann_json::nlohmann_json)

add_executable(prewal_command
  command_line.cc
  inspect/inspect_command.cc
  main.cc
  pause/pause_command.cc
  probe/probe_command.cc
  run/run_command.cc
  status/preload_advice.cc
  status/status_command.cc
  status/status_report.cc
  status/sync_report.cc
  trim/trim_command.cc)
set_target_properties(prewal_command PROPERTIES OUTPUT_NAME prewal)
# For prewal_sees_real_files.
target_link_options(prewal_command PRIVATE LINKER:--export-dynamic)
target_link_libraries(prewal_command PRIVATE prewal_tools)

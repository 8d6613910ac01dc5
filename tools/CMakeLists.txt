# What the subcommands do, apart from flags and output.
add_library(prewal_tools STATIC
  pause/child.cc
  common/executable.cc
  common/glimpse.cc
  common/in_use.cc
  common/open_databases.cc
  pause/stock_wals.cc
  common/survey.cc
  trim/trim.cc
  common/writers.cc)
target_link_libraries(prewal_tools PUBLIC prewal_core nlohmann_json::nlohmann_json)

add_executable(prewal_command
  command_line.cc
  inspect/inspect_command.cc
  main.cc
  common/no_wal.cc
  pause/pause_command.cc
  probe/probe_command.cc
  run/run_command.cc
  status/status_command.cc
  status/status_report.cc
  trim/trim_command.cc)
set_target_properties(prewal_command PROPERTIES OUTPUT_NAME prewal)
# For prewal_sees_real_files.
target_link_options(prewal_command PRIVATE LINKER:--export-dynamic)
target_link_libraries(prewal_command PRIVATE prewal_tools prewal_measure)

# What the subcommands do, apart from flags and output.
add_library(prewal_tools STATIC
  child.cc
  executable.cc
  glimpse.cc
  in_use.cc
  open_databases.cc
  stock_wals.cc
  survey.cc
  trim.cc
  writers.cc)
target_link_libraries(prewal_tools PUBLIC prewal_core)

add_executable(prewal_command
  command_line.cc
  inspect_command.cc
  main.cc
  no_wal.cc
  pause_command.cc
  probe_command.cc
  run_command.cc
  status_command.cc
  status_report.cc
  trim_command.cc)
set_target_properties(prewal_command PROPERTIES OUTPUT_NAME prewal)
# For prewal_sees_real_files.
target_link_options(prewal_command PRIVATE LINKER:--export-dynamic)
target_link_libraries(prewal_command PRIVATE prewal_tools prewal_measure)

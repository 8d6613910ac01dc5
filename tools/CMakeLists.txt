# The system's gflags comes first: one that lies beside RocksDB may need that
# RocksDB's C++ runtime, and the command links no engine.
find_package(gflags QUIET NO_CMAKE_PATH NO_CMAKE_ENVIRONMENT_PATH)
if(NOT gflags_FOUND)
  find_package(gflags REQUIRED) # Debian: libgflags-dev
endif()
find_package(nlohmann_json 3.9 REQUIRED) # Debian: nlohmann-json3-dev

# What the subcommands do, apart from flags and output.
add_library(prewal_tools STATIC in_use.cc lease_holder.cc survey.cc trim.cc)
target_link_libraries(prewal_tools PUBLIC prewal_core)

add_executable(prewal_command
  command_line.cc
  inspect_command.cc
  main.cc
  trim_command.cc)
set_target_properties(prewal_command PROPERTIES OUTPUT_NAME prewal)
target_link_libraries(prewal_command
  PRIVATE prewal_tools gflags nlohmann_json::nlohmann_json)

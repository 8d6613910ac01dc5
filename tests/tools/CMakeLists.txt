find_package(nlohmann_json 3.9 REQUIRED)

prewal_add_test(tools
  SOURCES command_test.cc full_disk_test.cc in_use_test.cc parent_test.cc
          probe_test.cc status_test.cc trim_test.cc
  LIBRARIES test_db prewal_tools nlohmann_json::nlohmann_json)
add_dependencies(tools_test prewal_command)
target_compile_definitions(tools_test PRIVATE
  PREWAL_COMMAND="$<TARGET_FILE:prewal_command>")

find_package(nlohmann_json 3.9 REQUIRED)

add_executable(test_busy_writer busy_writer_main.cc)
target_link_libraries(test_busy_writer PRIVATE prewal)

prewal_add_test(backup
  SOURCES backup_test.cc fixture.cc pause_test.cc readers_test.cc
  LIBRARIES test_db test_real_volume nlohmann_json::nlohmann_json)
add_dependencies(backup_test prewal_command test_busy_writer)
if(PREWAL_WITH_LEVELDB)
  target_link_libraries(test_busy_writer PRIVATE prewal_leveldb)
  target_compile_definitions(test_busy_writer PRIVATE PREWAL_HAS_LEVELDB)
  target_link_libraries(backup_test PRIVATE prewal_leveldb)
  target_compile_definitions(backup_test PRIVATE PREWAL_HAS_LEVELDB)
endif()
if(PREWAL_WITH_PRELOAD)
  add_dependencies(backup_test prewal_preload)
  target_compile_definitions(backup_test PRIVATE
    PREWAL_PRELOAD="$<TARGET_FILE:prewal_preload>")
endif()
target_compile_definitions(backup_test PRIVATE
  PREWAL_BUSY_WRITER="$<TARGET_FILE:test_busy_writer>"
  PREWAL_COMMAND="$<TARGET_FILE:prewal_command>")

prewal_add_test(races
  SOURCES many_databases_test.cc secondaries_test.cc stress_test.cc
  LIBRARIES test_db)
add_dependencies(races_test test_secondary)
target_compile_definitions(races_test PRIVATE
  PREWAL_TEST_SECONDARY="$<TARGET_FILE:test_secondary>")

prewal_add_test(races
  SOURCES many_databases_test.cc stress_test.cc
  LIBRARIES test_db)

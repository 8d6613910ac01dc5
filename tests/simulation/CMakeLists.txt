add_library(test_simulation STATIC
  crash_history.cc disk_model.cc fault.cc file_model.cc oracle.cc recorder.cc
  succession_run.cc)
target_compile_options(test_simulation PRIVATE -O1)
target_link_libraries(test_simulation PUBLIC test_support)

prewal_add_test(simulation
  SOURCES core_crash_test.cc engine_crash_test.cc spare_crash_test.cc
  LIBRARIES test_simulation test_db)

# A program of its own, since these fork, and RocksDB's threads do not survive
# that. Debian's 7.8.3 aborts on an assertion after any failed WAL write.
prewal_add_test(faults
  SOURCES core_fault_test.cc move_fault_test.cc move_run.cc spare_fault_test.cc
  LIBRARIES test_simulation)
if(RocksDB_VERSION VERSION_GREATER_EQUAL 10)
  target_sources(faults_test PRIVATE engine_fault_test.cc)
  target_link_libraries(faults_test PRIVATE test_db)
endif()

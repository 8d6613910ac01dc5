prewal_add_test(core
  SOURCES
    extend_test.cc
    fork_test.cc
    host_test.cc
    lease_test.cc
    log_scan_test.cc
    options_test.cc
    policy_test.cc
    reader_test.cc
    segment_test.cc
  LIBRARIES test_support)

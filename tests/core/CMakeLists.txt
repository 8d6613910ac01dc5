prewal_add_test(core
  SOURCES
    descriptor_test.cc
    extend_test.cc
    fork_test.cc
    host_test.cc
    log_scan_test.cc
    move_test.cc
    options_test.cc
    pause_test.cc
    policy_test.cc
    reader_test.cc
    skip_test.cc
    spare_test.cc
    padding_test.cc
  LIBRARIES test_support)

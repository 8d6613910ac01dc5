find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED) # Debian: librapidcheck-dev

prewal_add_test(scan
  SOURCES
    corpus_test.cc
    engine_log.cc
    fuzz_case.cc
    fuzz_checks.cc
    fuzz_target.cc # Unused here, but so it is compiled and linted.
    large_log_test.cc
    property_test.cc
    skip_test.cc
    verdict_test.cc
  LIBRARIES test_db "${RAPIDCHECK_LIBRARY}")
target_compile_definitions(scan_test PRIVATE
  PREWAL_CORPUS="${CMAKE_CURRENT_SOURCE_DIR}/corpus")
# RapidCheck's library is built with RTTI, and its classes differ without.
set_source_files_properties(property_test.cc PROPERTIES COMPILE_OPTIONS -frtti)

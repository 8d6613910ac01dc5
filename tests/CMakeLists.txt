find_package(GTest REQUIRED)
include(GoogleTest)

# The tests spend their time on the disk, so they are compiled for a quick build.
add_compile_options(-O0 -Wno-dangling-else)

# prewal_add_test(NAME SOURCES ... LIBRARIES ...). NAME is also the CTest label.
# Under CTest the properties have a fixed seed; run alone, they pick a new one.
function(prewal_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name}_test ${arg_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${arg_LIBRARIES} GTest::gtest_main)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST
                       PROPERTIES TIMEOUT 600 LABELS ${name}
                                  ENVIRONMENT RC_PARAMS=seed=1)
endfunction()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_library(test_support STATIC
  support/files.cc
  support/hooked_kernel.cc
  support/log_builder.cc
  support/process.cc
  support/system_calls.cc
  support/test_wal.cc)
target_link_libraries(test_support PUBLIC prewal_core GTest::gtest)

add_library(test_db STATIC support/test_db.cc)
target_link_libraries(test_db PUBLIC test_support prewal_rocksdb)

add_subdirectory(backup)
add_subdirectory(bench)
add_subdirectory(core)
add_subdirectory(rocksdb)
add_subdirectory(ecosystem)
add_subdirectory(power_cut)
add_subdirectory(races)
add_subdirectory(scan)
add_subdirectory(simulation)
add_subdirectory(tools)
if(PREWAL_WITH_LEVELDB)
  add_subdirectory(leveldb)
endif()
if(PREWAL_WITH_PRELOAD)
  add_subdirectory(preload)
endif()
if(NOT PREWAL_SANITIZER)
  add_subdirectory(package)
endif()

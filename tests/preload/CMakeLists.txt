# Runs a whole GoogleTest program under the preload. Further arguments go to env.
function(prewal_add_preloaded_test name target options filter)
  if(PREWAL_SANITIZER)
    # It turns vfork into fork, and other programs cannot load an instrumented
    # preload. Its own fork handler deadlocks with fflush(NULL).
    if(NOT filter MATCHES "-")
      string(APPEND filter "-")
    endif()
    string(APPEND filter ":*.ChildrenDoNotDisturbTheWal:*.PlainCopy:*.ForksGoOnBeside*"
                  ":*ProcessesTest.*:*.InheritedDescriptor*")
  endif()
  add_test(NAME preload.${name}
    COMMAND env ${ARGN} "LD_PRELOAD=$<TARGET_FILE:prewal_preload>"
            "PREWAL_OPTIONS=${options}"
            "$<TARGET_FILE:${target}>"
            "--gtest_filter=${filter}")
  set_tests_properties(preload.${name} PROPERTIES TIMEOUT 600 LABELS preload
                       ENVIRONMENT PREWAL_CHECK_INVARIANTS=1)
endfunction()

add_executable(preloaded_calls bypass_test.cc calls_test.cc crashed_test.cc
               mirrors_test.cc stream_threads_test.cc streams_test.cc
               writers_test.cc)
target_link_libraries(preloaded_calls PRIVATE test_support GTest::gtest_main)
prewal_add_preloaded_test(calls preloaded_calls mode=zeros
  "CallsTest.*:CrashedTest.*:MirrorTest.*:StreamTest.*-*.ExitInASignalHandler*:*SevenSystemCalls")
# Alone: in the child of a process that has threads, ThreadSanitizer checks
# nothing, and runs the handlers of signals that are blocked.
prewal_add_preloaded_test(signal_exit preloaded_calls mode=zeros
  "*.ExitInASignalHandler*")
prewal_add_preloaded_test(system_calls preloaded_calls mode=zeros
  "*SevenSystemCalls" --unset=PREWAL_CHECK_INVARIANTS)
prewal_add_preloaded_test(unguarded preloaded_calls
  "mode=zeros$<SEMICOLON>guard_readers=false" "UnguardedTest.*")

add_executable(preloaded_engines crashed_rocksdb_test.cc processes_test.cc)
target_link_libraries(preloaded_engines PRIVATE test_db GTest::gtest_main)
add_dependencies(preloaded_engines prewal_command)
target_compile_definitions(preloaded_engines PRIVATE
  PREWAL_COMMAND="$<TARGET_FILE:prewal_command>")
if(PREWAL_WITH_LEVELDB)
  target_compile_definitions(preloaded_engines PRIVATE PREWAL_TEST_LEVELDB)
  target_sources(preloaded_engines PRIVATE crashed_leveldb_test.cc)
  target_link_libraries(preloaded_engines PRIVATE prewal_leveldb_env)
endif()
prewal_add_preloaded_test(engines preloaded_engines mode=zeros "*")

# The plugin's own drop-in tests. Of the two left out, one reads the engine's
# LOG, and the other expects its own read of a crashed WAL to see the padding.
prewal_add_preloaded_test(drop_in rocksdb_test mode=zeros
  "*VariantTest*:ReadersTest.*:RecoveryTest.*-*CutIsLogged*:*ReadOnlyOpenChanges*")

# The rest preloads programs that are not built with the sanitizer.
if(PREWAL_SANITIZER)
  return()
endif()

add_executable(preloaded_volumes volume_test.cc)
target_link_libraries(preloaded_volumes PRIVATE test_real_volume GTest::gtest_main)
prewal_add_preloaded_test(volumes preloaded_volumes mode=zeros "*")

add_executable(test_static_program static_main.cc)
target_link_options(test_static_program PRIVATE -static)

prewal_add_test(preload SOURCES kvrocks_test.cc programs_test.cc unserved_test.cc LIBRARIES test_db)
add_dependencies(preload_test prewal prewal_command prewal_preload
                 preloaded_calls rocksdb_test test_static_program)
target_compile_definitions(preload_test PRIVATE
  PREWAL_COMMAND="$<TARGET_FILE:prewal_command>"
  PREWAL_LIBRARY="$<TARGET_FILE:prewal>"
  PREWAL_PRELOAD="$<TARGET_FILE:prewal_preload>"
  PREWAL_PRELOADED_CALLS="$<TARGET_FILE:preloaded_calls>"
  PREWAL_TEST_STATIC_PROGRAM="$<TARGET_FILE:test_static_program>")
if(RocksDB_DB_BENCH)
  target_compile_definitions(preload_test PRIVATE
    PREWAL_DB_BENCH="${RocksDB_DB_BENCH}")
endif()

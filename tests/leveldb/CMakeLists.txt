prewal_add_test(leveldb
  SOURCES leveldb_test.cc skip_test.cc
  LIBRARIES test_simulation prewal_leveldb_env)
# As the adapter: LevelDB's classes may have no type information.
target_compile_options(leveldb_test PRIVATE -fno-rtti)

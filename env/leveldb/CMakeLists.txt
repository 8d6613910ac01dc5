add_library(prewal_leveldb_env OBJECT
  env.cc info_logs.cc log_files.cc ../../plugin/leveldb_api.cc)
# LevelDB's own build has no type information for its classes.
target_compile_options(prewal_leveldb_env PRIVATE -fno-rtti)
target_include_directories(prewal_leveldb_env SYSTEM
  PUBLIC "${LEVELDB_INCLUDE_DIR}")
target_link_libraries(prewal_leveldb_env PUBLIC prewal_core "${LEVELDB_LIBRARY}")

add_library(prewal_leveldb SHARED)
add_library(prewal::leveldb ALIAS prewal_leveldb)
target_include_directories(prewal_leveldb PUBLIC "${PROJECT_SOURCE_DIR}/include")
target_include_directories(prewal_leveldb SYSTEM PUBLIC "${LEVELDB_INCLUDE_DIR}")
target_link_libraries(prewal_leveldb
  PUBLIC "${LEVELDB_LIBRARY}" PRIVATE prewal_leveldb_env)
target_link_options(prewal_leveldb PRIVATE LINKER:-z,nodelete)

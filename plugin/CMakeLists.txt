# The libraries that users get. Each engine's adapter is an object library too,
# so that the tests can link it with the core's internals.

# Threads and fork handlers outlive a dlclose, hence nodelete.
function(prewal_add_shared_library name exports)
  add_library(${name} SHARED ${ARGN})
  set_target_properties(${name} PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
    LINK_DEPENDS "${exports}")
  target_include_directories(${name} PUBLIC
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
    "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
  target_link_options(${name} PRIVATE
    LINKER:-z,nodelete LINKER:-z,now "LINKER:--version-script,${exports}")
endfunction()

set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")

add_library(prewal_c_common STATIC c_common.cc)
target_link_libraries(prewal_c_common PUBLIC prewal_core)

if(PREWAL_WITH_ROCKSDB)
  add_library(prewal_rocksdb OBJECT
    ../env/rocksdb/file_system.cc
    ../env/rocksdb/file_system_options.cc
    ../env/rocksdb/status.cc
    ../env/rocksdb/wal_intent.cc
    ../env/rocksdb/writable_wal.cc
    registry.cc
    rocksdb_api.cc
    rocksdb_c.cc)
  target_link_libraries(prewal_rocksdb PUBLIC prewal_c_common RocksDB::RocksDB)

  prewal_add_shared_library(prewal "${exports}" on_load.cc release_check.cc)
  set_source_files_properties(release_check.cc PROPERTIES
    COMPILE_OPTIONS "-fno-builtin;-fno-sanitize=all")
  add_library(prewal::prewal ALIAS prewal)
  # A program that only says env=prewal uses none of its symbols.
  target_link_options(prewal INTERFACE
    "SHELL:-Wl,--push-state,--no-as-needed \"$<TARGET_FILE:prewal::prewal>\" -Wl,--pop-state")
  target_link_libraries(prewal PUBLIC RocksDB::RocksDB PRIVATE prewal_rocksdb)
endif()

if(PREWAL_WITH_LEVELDB)
  add_library(prewal_leveldb_env OBJECT
    ../env/leveldb/env.cc
    ../env/leveldb/info_logs.cc
    ../env/leveldb/log_files.cc
    leveldb_api.cc
    leveldb_c.cc)
  # LevelDB's own build has no type information for its classes.
  target_compile_options(prewal_leveldb_env PRIVATE -fno-rtti)
  target_include_directories(prewal_leveldb_env SYSTEM
    PUBLIC "${LEVELDB_INCLUDE_DIR}")
  target_link_libraries(prewal_leveldb_env
    PUBLIC prewal_c_common "${LEVELDB_LIBRARY}")

  prewal_add_shared_library(prewal_leveldb "${exports}")
  add_library(prewal::leveldb ALIAS prewal_leveldb)
  set_target_properties(prewal_leveldb PROPERTIES EXPORT_NAME leveldb)
  target_include_directories(prewal_leveldb SYSTEM
    PUBLIC "${LEVELDB_INCLUDE_DIR}")
  target_link_libraries(prewal_leveldb
    PUBLIC "${LEVELDB_LIBRARY}" PRIVATE prewal_leveldb_env)
endif()

# Finds a shared RocksDB and defines RocksDB::RocksDB and RocksDB_VERSION.
# RocksDB's own package file is not used: it asks for the development files of
# every compression library, which a plugin does not need.
find_path(RocksDB_INCLUDE_DIR rocksdb/version.h)
find_library(RocksDB_LIBRARY rocksdb)

if(RocksDB_INCLUDE_DIR)
  file(STRINGS "${RocksDB_INCLUDE_DIR}/rocksdb/version.h" _rocksdb_parts
       REGEX "^#define ROCKSDB_(MAJOR|MINOR|PATCH) ")
  list(TRANSFORM _rocksdb_parts REPLACE "[^0-9]" "")
  list(JOIN _rocksdb_parts "." RocksDB_VERSION)
  # Only this release's own will do.
  find_program(RocksDB_DB_BENCH db_bench
               PATHS "${RocksDB_INCLUDE_DIR}/../bin" NO_DEFAULT_PATH)
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(RocksDB
  REQUIRED_VARS RocksDB_LIBRARY RocksDB_INCLUDE_DIR
  VERSION_VAR RocksDB_VERSION
  REASON_FAILURE_MESSAGE
    "Install librocksdb-dev, or name a RocksDB in CMAKE_PREFIX_PATH.")

if(RocksDB_FOUND AND NOT TARGET RocksDB::RocksDB)
  add_library(RocksDB::RocksDB UNKNOWN IMPORTED)
  set_target_properties(RocksDB::RocksDB PROPERTIES
    IMPORTED_LOCATION "${RocksDB_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${RocksDB_INCLUDE_DIR}")
  # conda-forge's RocksDB needs the newer C++ runtime that lies beside it.
  cmake_path(GET RocksDB_LIBRARY PARENT_PATH _rocksdb_library_dir)
  if(EXISTS "${_rocksdb_library_dir}/libstdc++.so")
    target_link_directories(RocksDB::RocksDB INTERFACE "${_rocksdb_library_dir}")
  endif()
  if(RocksDB_VERSION VERSION_GREATER_EQUAL 10.7)
    target_compile_features(RocksDB::RocksDB INTERFACE cxx_std_20)
  else()
    target_compile_features(RocksDB::RocksDB INTERFACE cxx_std_17)
  endif()
endif()

cmake_minimum_required(VERSION 3.21)
project(prewal VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Pre-sized write-ahead logs for RocksDB")

option(PREWAL_BUILD_TESTS "Build the tests" OFF)
option(PREWAL_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
add_compile_options(-Wall -Wextra -Wshadow $<$<BOOL:${PREWAL_WERROR}>:-Werror>)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(CMakeDependentOption)
include(GNUInstallDirs)
include(Sanitizers)
find_package(Threads REQUIRED)
find_package(RocksDB 7.8 REQUIRED)
find_library(ISAL_LIBRARY isal REQUIRED) # Debian: libisal-dev
find_path(ISAL_INCLUDE_DIR isa-l/crc.h REQUIRED)

add_library(prewal_core STATIC
  env/core/background.cc
  env/core/crc32c.cc
  env/core/directory.cc
  env/core/extend.cc
  env/core/framing.cc
  env/core/io.cc
  env/core/kernel.cc
  env/core/lease.cc
  env/core/lease_holder.cc
  env/core/leftover.cc
  env/core/live_table.cc
  env/core/log_format.cc
  env/core/log_scan.cc
  env/core/log_sink.cc
  env/core/options.cc
  env/core/padded_file.cc
  env/core/policy.cc
  env/core/reason.cc
  env/core/segment.cc
  env/core/segment_process.cc
  env/core/segment_tail.cc
  env/core/text.cc
  env/core/volume.cc
  env/core/wal_reader.cc
  env/core/wal_writer.cc
  env/core/window.cc)
target_include_directories(prewal_core PUBLIC . include)
target_include_directories(prewal_core SYSTEM PRIVATE "${ISAL_INCLUDE_DIR}")
target_compile_definitions(prewal_core
  PUBLIC PREWAL_VERSION="${PROJECT_VERSION}" _FILE_OFFSET_BITS=64)
target_link_libraries(prewal_core PUBLIC Threads::Threads "${ISAL_LIBRARY}")

add_library(prewal_rocksdb OBJECT
  env/rocksdb/file_system.cc
  env/rocksdb/file_system_options.cc
  env/rocksdb/status.cc
  env/rocksdb/wal_intent.cc
  env/rocksdb/writable_wal.cc
  plugin/registry.cc
  plugin/rocksdb_api.cc)
target_link_libraries(prewal_rocksdb PUBLIC prewal_core RocksDB::RocksDB)

add_library(prewal SHARED plugin/on_load.cc)
add_library(prewal::prewal ALIAS prewal)
target_include_directories(prewal PUBLIC include)
target_link_libraries(prewal PUBLIC RocksDB::RocksDB PRIVATE prewal_rocksdb)
# Threads and fork handlers outlive a dlclose.
target_link_options(prewal PRIVATE LINKER:-z,nodelete)

find_library(LEVELDB_LIBRARY leveldb) # Debian: libleveldb-dev
find_path(LEVELDB_INCLUDE_DIR leveldb/env.h)
cmake_dependent_option(PREWAL_WITH_LEVELDB "Build the Env for LevelDB" ON
                       "LEVELDB_LIBRARY;LEVELDB_INCLUDE_DIR" OFF)
if(PREWAL_WITH_LEVELDB)
  add_subdirectory(env/leveldb)
endif()

# The hooks take off_t and off64_t for the same. A sanitizer's runtime must come
# first in its process, so it cannot be inside a preload.
cmake_dependent_option(PREWAL_WITH_PRELOAD "Build the preload" ON
                       "CMAKE_SIZEOF_VOID_P EQUAL 8;NOT PREWAL_SANITIZER" OFF)
if(PREWAL_WITH_PRELOAD)
  add_subdirectory(plugin/preload)
endif()

# The system's gflags comes first: one that lies beside RocksDB may need that
# RocksDB's C++ runtime. It is linked statically and kept private, since RocksDB
# may bring a second copy.
set(GFLAGS_SHARED FALSE)
add_link_options(LINKER:--exclude-libs,libgflags.a:libgflags_nothreads.a)
find_package(gflags QUIET NO_CMAKE_PATH NO_CMAKE_ENVIRONMENT_PATH)
if(NOT gflags_FOUND)
  find_package(gflags REQUIRED) # Debian: libgflags-dev
endif()
find_package(nlohmann_json 3.9 REQUIRED) # Debian: nlohmann-json3-dev
add_subdirectory(db_bench_ext)
add_subdirectory(tools)

if(PREWAL_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

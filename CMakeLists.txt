cmake_minimum_required(VERSION 3.21)

if(CMAKE_PROJECT_NAME STREQUAL "rocksdb" AND ROCKSDB_PLUGINS MATCHES "prewal")
  include(cmake/InTree.cmake)
  return()
endif()

file(STRINGS include/prewal/version.h version REGEX "PREWAL_VERSION \"")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(prewal VERSION ${version} LANGUAGES CXX
        DESCRIPTION "Pre-sized write-ahead logs for RocksDB and LevelDB")

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(CMakeDependentOption)
include(GNUInstallDirs)

find_library(LEVELDB_LIBRARY leveldb) # Debian: libleveldb-dev
find_path(LEVELDB_INCLUDE_DIR leveldb/env.h)

option(PREWAL_WITH_ROCKSDB "Build the plugin for RocksDB" ON)
cmake_dependent_option(PREWAL_WITH_LEVELDB "Build the Env for LevelDB" ON
                       "LEVELDB_LIBRARY;LEVELDB_INCLUDE_DIR" OFF)
# The hooks take off_t and off64_t for the same. AddressSanitizer's runtime must
# come first in its process, so it cannot be behind a preload.
cmake_dependent_option(PREWAL_WITH_PRELOAD "Build the preload"
                       ${PROJECT_IS_TOP_LEVEL}
                       "CMAKE_SIZEOF_VOID_P EQUAL 8;NOT PREWAL_SANITIZER MATCHES address"
                       OFF)
option(PREWAL_BUILD_PROGRAMS "Build the command and the comparisons"
       ${PROJECT_IS_TOP_LEVEL})
cmake_dependent_option(PREWAL_BUILD_TESTS "Build the tests" OFF
                       "PREWAL_WITH_ROCKSDB;PREWAL_BUILD_PROGRAMS" OFF)
option(PREWAL_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
file(RELATIVE_PATH libdir_from_bindir "${CMAKE_INSTALL_FULL_BINDIR}"
     "${CMAKE_INSTALL_FULL_LIBDIR}")
add_compile_options(-Wall -Wextra -Wshadow $<$<BOOL:${PREWAL_WERROR}>:-Werror>)
include(Sanitizers)

if(PREWAL_WITH_ROCKSDB)
  find_package(RocksDB 7.8 REQUIRED)
  include(MatchRtti)
endif()
add_subdirectory(env/core)
add_subdirectory(plugin)
if(PREWAL_WITH_PRELOAD)
  add_subdirectory(env/preload)
endif()

if(PREWAL_BUILD_PROGRAMS)
  find_package(nlohmann_json 3.9 REQUIRED) # Debian: nlohmann-json3-dev
  add_subdirectory(tools)
endif()
if(PREWAL_BUILD_PROGRAMS AND NOT PREWAL_PORTABLE_TARGET)
  # The system's gflags comes first: one that lies beside RocksDB may need that
  # RocksDB's C++ runtime. It is linked statically and kept private, since
  # RocksDB may bring a second copy.
  set(GFLAGS_SHARED FALSE)
  add_link_options(LINKER:--exclude-libs,libgflags.a:libgflags_nothreads.a)
  find_package(gflags QUIET NO_CMAKE_PATH NO_CMAKE_ENVIRONMENT_PATH)
  if(NOT gflags_FOUND)
    find_package(gflags REQUIRED) # Debian: libgflags-dev
  endif()
  add_subdirectory(db_bench_ext)
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT PREWAL_SANITIZER)
  include(Install)
  include(Packages)
endif()

if(PREWAL_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

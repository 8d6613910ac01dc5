cmake_minimum_required(VERSION 3.21)
project(prewal_examples LANGUAGES C CXX)

if(PREWAL_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(prewal GIT_REPOSITORY "${PREWAL_GIT_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(prewal)
elseif(NOT TARGET prewal::prewal)
  find_package(prewal 0.1 REQUIRED)
endif()

add_executable(rocksdb_example rocksdb_example.cc)
target_link_libraries(rocksdb_example PRIVATE prewal::prewal)

add_executable(c_example c_example.c)
target_link_libraries(c_example PRIVATE prewal::prewal)

if(TARGET prewal::leveldb)
  add_executable(leveldb_example leveldb_example.cc)
  target_link_libraries(leveldb_example PRIVATE prewal::leveldb)
endif()

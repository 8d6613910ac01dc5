# What RocksDB's own CMake build asks of a plugin's directory.
file(STRINGS "${CMAKE_CURRENT_SOURCE_DIR}/prewal.mk" lists
     REGEX "^prewal_(SOURCES|HEADERS) = ")
foreach(line IN LISTS lists)
  string(REGEX MATCH "^([A-Za-z_]+) = (.*)" ignored "${line}")
  string(REPLACE " " ";" files "${CMAKE_MATCH_2}")
  set(${CMAKE_MATCH_1} ${files} PARENT_SCOPE)
endforeach()
# Only our sources get our folders, which are named like some of RocksDB's.
set(prewal_COMPILE_FLAGS
    "-I\"${CMAKE_CURRENT_SOURCE_DIR}\" -I\"${CMAKE_CURRENT_SOURCE_DIR}/include\""
    PARENT_SCOPE)
# RocksDB installs the headers in include/rocksdb/plugin/prewal, where they do not
# find each other.
install(DIRECTORY include/prewal TYPE INCLUDE COMPONENT devel
        PATTERN leveldb.h EXCLUDE)

# Built here too, so that the compiler's warnings and the linter see them.
add_subdirectory("${PROJECT_SOURCE_DIR}/examples" examples)

set(routes install)
# Packages, and a project that names no RocksDB, are for the system's one.
if(RocksDB_INCLUDE_DIR STREQUAL "/usr/include" AND PREWAL_WITH_LEVELDB)
  list(APPEND routes deb rpm git no_rtti)
endif()
foreach(route IN LISTS routes)
  add_test(NAME package.${route}
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check" ${route} "${PROJECT_BINARY_DIR}")
  # They take longest, so they start first.
  set_tests_properties(package.${route} PROPERTIES
                       TIMEOUT 900 LABELS package COST 100)
endforeach()

add_test(NAME package.late_engine
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/late-engine" "$<TARGET_FILE:prewal>"
          "${RocksDB_LIBRARY}")
add_test(NAME package.in_tree_headers
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/in-tree-headers" "${RocksDB_INCLUDE_DIR}")
set_tests_properties(package.late_engine package.in_tree_headers PROPERTIES
                     TIMEOUT 120 LABELS package)

if(PREWAL_WITH_PRELOAD)
  add_test(NAME package.deploy
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/deploy" "${PROJECT_BINARY_DIR}")
  set_tests_properties(package.deploy PROPERTIES TIMEOUT 120 LABELS package)
endif()

# prewal.mk must list what libprewal.so is made of, but for the two replacements.
file(STRINGS "${PROJECT_SOURCE_DIR}/prewal.mk" line REGEX "^prewal_SOURCES = ")
set_property(DIRECTORY APPEND PROPERTY
             CMAKE_CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/prewal.mk")
string(REGEX MATCHALL "[^ ]+\\.cc" listed "${line}")
set(expected plugin/in_tree.cc)
foreach(target prewal_core prewal_c_common prewal_rocksdb)
  get_target_property(directory ${target} SOURCE_DIR)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    file(RELATIVE_PATH source "${PROJECT_SOURCE_DIR}" "${directory}/${source}")
    list(APPEND expected "${source}")
  endforeach()
endforeach()
list(FILTER expected EXCLUDE REGEX "/crc32c")
foreach(name listed expected)
  list(SORT ${name})
  list(JOIN ${name} "\n" text)
  file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/${name}" "${text}\n")
endforeach()
add_test(NAME package.source_lists_agree COMMAND diff -u expected listed)
set_tests_properties(package.source_lists_agree PROPERTIES LABELS package)

prewal_add_test(in_tree
  SOURCES in_tree_test.cc "${PROJECT_SOURCE_DIR}/plugin/in_tree.cc"
  LIBRARIES test_db)

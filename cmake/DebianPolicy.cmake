# CPack runs this on the staged files, to add what Debian asks of each package.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()

function(compress)
  execute_process(COMMAND gzip -9nf ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

string(TIMESTAMP date "%a, %d %b %Y %H:%M:%S +0000" UTC)
foreach(component IN LISTS CPACK_COMPONENTS_ALL)
  string(TOUPPER ${component} name)
  set(package ${CPACK_DEBIAN_${name}_PACKAGE_NAME})
  set(share "${CPACK_TEMPORARY_DIRECTORY}/${component}/usr/share")
  set(doc "${share}/doc/${package}")

  file(COPY "${CMAKE_CURRENT_LIST_DIR}/copyright" DESTINATION "${doc}")
  file(REMOVE "${doc}/LICENSE") # copyright names Debian's copy.
  file(WRITE "${doc}/changelog"
       "prewal (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium\n\n"
       "  * The changes are in /usr/share/doc/prewal/CHANGELOG.md.\n\n"
       " -- ${CPACK_PACKAGE_CONTACT}  ${date}\n")
  file(GLOB pages "${share}/man/man1/*.1")
  compress("${doc}/changelog" ${pages})

  string(REGEX REPLACE "rocksdb|leveldb" library kind ${component})
  configure_file("${CMAKE_CURRENT_LIST_DIR}/lintian/${kind}"
                 "${share}/lintian/overrides/${package}" COPYONLY)
endforeach()

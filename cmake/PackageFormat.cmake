# CPack reads this once it knows which format to make.
if(CPACK_GENERATOR STREQUAL "RPM")
  list(TRANSFORM CPACK_INSTALL_CMAKE_PROJECTS REPLACE "^ALL$" tools)
endif()

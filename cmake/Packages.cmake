# `cpack` in the build directory makes the .deb files, and `cpack -G RPM` the RPM.
# dpkg-shlibdeps finds what each needs, so only the libraries for an engine
# depend on that engine.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "prewal maintainers <prewal@example.org>")
set(CPACK_PACKAGE_VENDOR "prewal maintainers")
if(NOT PREWAL_PORTABLE_TARGET) # That is stripped as it is linked.
  set(CPACK_STRIP_FILES ON)
endif()
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE
    OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS "${PROJECT_BINARY_DIR}")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
# A package that was built against one release accepts every later one.
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_ENABLE_COMPONENT_DEPENDS ON)
set(CPACK_PROJECT_CONFIG_FILE "${PROJECT_SOURCE_DIR}/cmake/PackageFormat.cmake")
set(CPACK_PRE_BUILD_SCRIPTS "${PROJECT_SOURCE_DIR}/cmake/DebianPolicy.cmake")

set(CPACK_DEBIAN_TOOLS_PACKAGE_NAME prewal)
set(CPACK_DEBIAN_ROCKSDB_PACKAGE_NAME libprewal${PROJECT_VERSION_MAJOR})
set(CPACK_DEBIAN_LEVELDB_PACKAGE_NAME libprewal-leveldb${PROJECT_VERSION_MAJOR})
set(CPACK_DEBIAN_DEV_PACKAGE_NAME libprewal-dev)
set(CPACK_DEBIAN_DEV_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_BENCH_PACKAGE_NAME prewal-bench)
set(CPACK_DEBIAN_BENCH_PACKAGE_SUGGESTS "rocksdb-tools, mariadb-plugin-rocksdb")

file(WRITE "${PROJECT_BINARY_DIR}/triggers" "activate-noawait ldconfig\n")
foreach(name TOOLS ROCKSDB LEVELDB)
  set(CPACK_DEBIAN_${name}_PACKAGE_CONTROL_EXTRA "${PROJECT_BINARY_DIR}/triggers")
endforeach()
list(APPEND CPACK_DEBIAN_TOOLS_PACKAGE_CONTROL_EXTRA
     "${PROJECT_SOURCE_DIR}/cmake/postinst")

set(engines "")
set(engine_headers "")
foreach(engine rocksdb leveldb)
  string(TOUPPER ${engine} name)
  set(CPACK_DEBIAN_${name}_PACKAGE_SECTION libs)
  if(PREWAL_WITH_${name})
    list(APPEND engines ${engine})
    list(APPEND engine_headers lib${engine}-dev)
  endif()
endforeach()
list(JOIN engine_headers ", " CPACK_DEBIAN_DEV_PACKAGE_DEPENDS)

# The RPM is the package prewal alone: an engine's library fits only the
# distribution that it was built on.
set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_RPM_PACKAGE_LICENSE "Apache-2.0 AND MIT")
set(CPACK_RPM_PACKAGE_GROUP Applications/Databases)
set(CPACK_RPM_PACKAGE_DESCRIPTION "The prewal command and the preload.")
set(CPACK_RPM_COMPRESSION_TYPE gzip) # For RHEL 7.
set(CPACK_RPM_SPEC_MORE_DEFINE "%define _build_id_links none")
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION /usr/share/man /usr/share/man/man1)
file(WRITE "${PROJECT_BINARY_DIR}/rpm-scriptlet" "/sbin/ldconfig\n")
set(CPACK_RPM_POST_INSTALL_SCRIPT_FILE "${PROJECT_BINARY_DIR}/rpm-scriptlet")
set(CPACK_RPM_POST_UNINSTALL_SCRIPT_FILE "${PROJECT_BINARY_DIR}/rpm-scriptlet")
set(CPACK_RPM_POST_TRANS_SCRIPT_FILE "${PROJECT_SOURCE_DIR}/cmake/postinst")

include(CPack)
cpack_add_component(tools DESCRIPTION "This is the prewal command and the preload.")
cpack_add_component(rocksdb DESCRIPTION "This is the plugin for RocksDB.")
cpack_add_component(leveldb DESCRIPTION "This is the Env for LevelDB.")
cpack_add_component(dev DESCRIPTION "These are the headers and build files."
                    DEPENDS ${engines})
cpack_add_component(bench DESCRIPTION "These are the comparisons with stock."
                    DEPENDS tools ${engines})

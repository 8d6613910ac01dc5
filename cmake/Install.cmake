# What `cmake --install` installs. Each component is a Debian package.
include(CMakePackageConfigHelpers)
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/prewal")

# The unversioned name goes with the library: it is what LD_PRELOAD is given.
function(prewal_install_library target component pc_name pc_libs pc_cflags)
  install(TARGETS ${target} EXPORT ${component} LIBRARY COMPONENT ${component})
  install(EXPORT ${component} NAMESPACE prewal:: FILE ${component}-targets.cmake
          DESTINATION "${package_dir}" COMPONENT dev)
  file(RELATIVE_PATH pc_prefix "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig"
       "${CMAKE_INSTALL_PREFIX}")
  configure_file(cmake/prewal.pc.in ${pc_name}.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/${pc_name}.pc"
          DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig" COMPONENT dev)
endfunction()

# Sets `engine_dir`, and `engine_flag` unless the linker looks there anyway.
macro(prewal_locate_engine library)
  cmake_path(GET ${library} PARENT_PATH engine_dir)
  set(engine_flag "")
  if(NOT engine_dir IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
    set(engine_flag "-L${engine_dir} ")
  endif()
endmacro()

if(PREWAL_WITH_ROCKSDB)
  prewal_locate_engine(RocksDB_LIBRARY)
  # CMake would leave it out of the run path if it lay inside the checkout.
  if(engine_flag)
    set(engine_run_path "${engine_dir}")
    set_target_properties(prewal PROPERTIES INSTALL_RPATH "${engine_run_path}")
  endif()
  prewal_install_library(prewal rocksdb prewal
    "-Wl,--push-state,--no-as-needed -lprewal -Wl,--pop-state ${engine_flag}-lrocksdb"
    "-I${RocksDB_INCLUDE_DIR}")
endif()
if(PREWAL_WITH_LEVELDB)
  prewal_locate_engine(LEVELDB_LIBRARY)
  prewal_install_library(prewal_leveldb leveldb prewal-leveldb
    "-lprewal_leveldb ${engine_flag}-lleveldb" "-I${LEVELDB_INCLUDE_DIR}")
endif()

install(DIRECTORY include/prewal TYPE INCLUDE COMPONENT dev)
configure_file(cmake/prewalConfig.cmake.in prewalConfig.cmake @ONLY)
write_basic_package_version_file(prewalConfigVersion.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES cmake/FindRocksDB.cmake
              "${PROJECT_BINARY_DIR}/prewalConfig.cmake"
              "${PROJECT_BINARY_DIR}/prewalConfigVersion.cmake"
        DESTINATION "${package_dir}" COMPONENT dev)

if(PREWAL_WITH_PRELOAD)
  install(TARGETS prewal_preload LIBRARY COMPONENT tools)
endif()
if(PREWAL_BUILD_PROGRAMS)
  install(TARGETS prewal_command COMPONENT tools)
  install(FILES docs/prewal.1 DESTINATION "${CMAKE_INSTALL_MANDIR}/man1"
          COMPONENT tools)
  foreach(program prewal_bench prewal_db_bench prewal_myrocks_bench)
    if(TARGET ${program})
      set_target_properties(${program} PROPERTIES
                            INSTALL_RPATH "$ORIGIN/${libdir_from_bindir}")
      install(TARGETS ${program} COMPONENT bench)
    endif()
  endforeach()
  if(engine_run_path)
    set_property(TARGET prewal_bench APPEND PROPERTY
                 INSTALL_RPATH "${engine_run_path}")
  endif()
endif()
install(FILES CHANGELOG.md CONTRIBUTING.md README.md LICENSE cmake/copyright
        TYPE DOC COMPONENT tools)
install(DIRECTORY deploy docs examples TYPE DOC COMPONENT tools
        PATTERN prewal.1 EXCLUDE)

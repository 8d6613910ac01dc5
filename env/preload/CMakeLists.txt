prewal_add_shared_library(prewal_preload "${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
  adoption.cc
  crashed_wals.cc
  databases.cc
  descriptors.cc
  engine_hooks.cc
  find_next.cc
  host.cc
  locks.cc
  mirrors.cc
  other_hooks.cc
  path_hooks.cc
  paths.cc
  read_limits.cc
  reader_hooks.cc
  stream_hooks.cc
  streams.cc
  unserved.cc)
target_link_libraries(prewal_preload PRIVATE prewal_core ${CMAKE_DL_LIBS})
# Each file of hooks must see only the system headers that it includes.
set_target_properties(prewal_preload PROPERTIES UNITY_BUILD OFF)
if(PREWAL_SANITIZER)
  # The sanitizer calls mmap before it can run instrumented code.
  set_source_files_properties(other_hooks.cc PROPERTIES
                              COMPILE_OPTIONS -fno-sanitize=all)
  return()
endif()
# It carries a private C++ runtime, which cannot clash with its host's.
target_link_options(prewal_preload PRIVATE
  -static-libstdc++ -static-libgcc LINKER:--gc-sections LINKER:-z,defs)
if(NOT PREWAL_PORTABLE_TARGET) # Zig's runtime is hidden already.
  target_link_options(prewal_preload PRIVATE LINKER:--exclude-libs,ALL)
endif()

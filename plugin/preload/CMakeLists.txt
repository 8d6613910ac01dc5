add_library(prewal_preload SHARED
  adoption.cc
  descriptors.cc
  engine_hooks.cc
  host.cc
  other_hooks.cc
  path_hooks.cc
  paths.cc)
target_link_libraries(prewal_preload PRIVATE prewal_core)
# It carries a private C++ runtime, and binds all symbols at load time so that a
# hook never enters the dynamic linker.
target_link_options(prewal_preload PRIVATE
  -static-libstdc++ -static-libgcc
  LINKER:--exclude-libs,ALL LINKER:--gc-sections LINKER:-z,now LINKER:-z,nodelete
  "LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/exports.map")

# The toolchain of scripts/build-portable, which sets PREWAL_PORTABLE_TARGET to
# PROCESSOR-glibc or PROCESSOR-musl, and PREWAL_PORTABLE_TOOLS to Zig's prefix.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES
     PREWAL_PORTABLE_TARGET PREWAL_PORTABLE_TOOLS)
set(CMAKE_SYSTEM_NAME Linux)
string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR "${PREWAL_PORTABLE_TARGET}")
set(CMAKE_PREFIX_PATH "${PREWAL_PORTABLE_TOOLS}")

if(PREWAL_PORTABLE_TARGET MATCHES "-musl$")
  set(zig_target ${CMAKE_SYSTEM_PROCESSOR}-linux-musl)
else()
  set(zig_target ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu.2.17)
  # glibc cancels a thread through GCC's unwinder, whose state LLVM's misreads.
  # Without libgcc.a, Zig's helpers for Arm come in, and export their own memcpy.
  file(GLOB gcc "${PREWAL_PORTABLE_TOOLS}/lib/gcc/${CMAKE_SYSTEM_PROCESSOR}-*/*")
  set(CMAKE_CXX_STANDARD_LIBRARIES "\"${gcc}/libgcc_eh.a\" \"${gcc}/libgcc.a\"")
endif()
set(CMAKE_CXX_COMPILER "${PREWAL_PORTABLE_TOOLS}/bin/zig" c++ -target ${zig_target})

# Zig spends a minute on its C++ runtime for each set of flags that it links
# with. So CMake's own checks link nothing, and the two products share one set.
set(CMAKE_CXX_COMPILER_ID_FLAGS_ALWAYS -c)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_CXX_FLAGS_INIT "-g0 -ffunction-sections -fdata-sections")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-s -fPIC -pie")
set(CMAKE_SHARED_LINKER_FLAGS_INIT -s)
# Zig's linker does not know the flag by which CMake 3.27 asks for these.
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)

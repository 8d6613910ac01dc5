# -DPREWAL_SANITIZER=thread, or address (which includes UBSan). Any finding
# fails the program that made it.
set(PREWAL_SANITIZER "" CACHE STRING "Build with a sanitizer: thread or address")

if(PREWAL_SANITIZER STREQUAL "thread")
  set(sanitizer_flags "-fsanitize=thread")
elseif(PREWAL_SANITIZER STREQUAL "address")
  # The vptr check needs type information that RocksDB may be built without.
  set(sanitizer_flags
      "-fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all")
elseif(PREWAL_SANITIZER STREQUAL "")
  return()
else()
  message(FATAL_ERROR
          "PREWAL_SANITIZER is '${PREWAL_SANITIZER}': expected thread or address")
endif()

string(APPEND CMAKE_CXX_FLAGS " ${sanitizer_flags} -g1 -fno-omit-frame-pointer")
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")

# Every program carries the settings, so it behaves alike under CTest and alone.
add_library(sanitizer_defaults OBJECT
            "${PROJECT_SOURCE_DIR}/tests/sanitizers/defaults.cc")
link_libraries(sanitizer_defaults)

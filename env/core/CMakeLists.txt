find_package(Threads REQUIRED)
find_library(ISAL_LIBRARY isal REQUIRED) # Debian: libisal-dev
find_path(ISAL_INCLUDE_DIR isa-l/crc.h REQUIRED)

add_library(prewal_core STATIC
  background.cc
  crc32c.cc
  directory.cc
  extend.cc
  framing.cc
  io.cc
  kernel.cc
  lease.cc
  lease_holder.cc
  leftover.cc
  live_table.cc
  log_format.cc
  log_scan.cc
  log_sink.cc
  metrics.cc
  metrics_file.cc
  options.cc
  padded_file.cc
  policy.cc
  reason.cc
  segment.cc
  segment_process.cc
  segment_tail.cc
  text.cc
  volume.cc
  wal_reader.cc
  wal_writer.cc
  window.cc)
target_include_directories(prewal_core
  PUBLIC "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/include")
target_include_directories(prewal_core SYSTEM PRIVATE "${ISAL_INCLUDE_DIR}")
target_compile_definitions(prewal_core PUBLIC _FILE_OFFSET_BITS=64)
target_link_libraries(prewal_core PUBLIC Threads::Threads "${ISAL_LIBRARY}")

find_package(Threads REQUIRED)
find_path(SIMDE_INCLUDE_DIR simde/x86/sse4.2.h REQUIRED) # Debian: libsimde-dev

add_library(prewal_core STATIC
  crashed/cut.cc
  crashed/leftover.cc
  crashed/scan_cache.cc
  format/crc32c.cc
  format/crc32c_hardware.cc
  format/framing.cc
  format/log_format.cc
  format/log_scan.cc
  format/skip.cc
  live/descriptor.cc
  live/extend.cc
  live/fed_files.cc
  live/fresh_copy.cc
  live/live_table.cc
  live/live_wal.cc
  live/live_wal_background.cc
  live/live_wal_forks.cc
  live/live_wal_move.cc
  live/live_wal_padding.cc
  live/live_wal_readers.cc
  live/live_wal_succession.cc
  live/new_wal.cc
  live/padded_file.cc
  live/reader_watch.cc
  live/shared_state.cc
  live/spare.cc
  live/unnamed_file.cc
  live/wal_name.cc
  os/background.cc
  os/ext4_journal.cc
  os/io.cc
  os/kernel.cc
  os/names.cc
  os/open_watch.cc
  os/paths.cc
  policy/options.cc
  policy/pause.cc
  policy/policy.cc
  policy/reason.cc
  policy/space.cc
  policy/text.cc
  policy/visits.cc
  policy/volume.cc
  policy/window.cc
  report/board.cc
  report/directory.cc
  report/log_sink.cc
  report/metrics.cc
  report/metrics_file.cc
  report/note_queue.cc
  wal_reader.cc
  wal_writer.cc)
# plugin/in_tree.cc can take their place at link time.
set_source_files_properties(format/crc32c.cc format/crc32c_hardware.cc
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  # To Zig, the first does not imply the second.
  set(crc_flag -msse4.2 $<$<BOOL:${PREWAL_PORTABLE_TARGET}>:-mcrc32>)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  set(crc_flag -mcpu=generic+crc)
endif()
set_source_files_properties(format/crc32c_hardware.cc PROPERTIES
                            COMPILE_OPTIONS "${crc_flag}")
target_include_directories(prewal_core
  PUBLIC "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/include")
target_include_directories(prewal_core SYSTEM PRIVATE "${SIMDE_INCLUDE_DIR}")
target_compile_definitions(prewal_core PUBLIC _FILE_OFFSET_BITS=64)
target_link_libraries(prewal_core PUBLIC Threads::Threads)

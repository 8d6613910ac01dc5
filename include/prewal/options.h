#ifndef PREWAL_OPTIONS_H_
#define PREWAL_OPTIONS_H_

#include <cstdint>
#include <string>

namespace prewal {

// How a write-ahead log (WAL) gets its space. A named mechanism is used from
// the first record on, whatever the flush size or local file system.
enum class Mode {
  kAuto,       // Zeros where and while they pay, else plain appends.
  kZeros,      // Written zeros: a sync is a pure data write.
  kFallocate,  // Allocated but unwritten extents.
  kSparse,     // A hole.
  kOff,        // Plain appends. Logs padded by a crash are still recovered.
};

// Each field is also a key of the option string, e.g. "prealloc_bytes=64M".
struct Options {
  Mode mode = Mode::kAuto;

  // The size that a WAL is given as soon as it is pre-sized, at most 64 GiB.
  // With 0, and beyond this size, it is kept just ahead of the writer.
  uint64_t prealloc_bytes = 0;

  // kAuto stands aside while the mean of the bytes written between two syncs
  // is above this. From 1 byte to 1 GiB.
  uint64_t max_flush_bytes = uint64_t{512} << 10;

  // Watch for other programs that open a live WAL, and never change what they
  // may have seen. With false you vouch that live WALs are read only through
  // prewal, in the writer's process.
  bool guard_readers = true;

  // An absolute path. If set, prewal's lines are appended to this file in place
  // of the engine's info log.
  std::string log_file{};

  // An absolute path. If set, this file is replaced every five seconds with the
  // process's metrics, as node_exporter's textfile collector expects.
  //
  // If either file cannot be written, the database goes on, prewal tries again,
  // and `prewal status` says so.
  std::string metrics_file{};
};

}  // namespace prewal

#endif  // PREWAL_OPTIONS_H_

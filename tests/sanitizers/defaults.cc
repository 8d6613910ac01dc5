// The settings that the sanitizers ask a program for as it starts.

#pragma GCC visibility push(default)

extern "C" {

const char* __ubsan_default_options() { return "print_stacktrace=1"; }

// die_after_fork: a forked child that goes on writing starts its own threads.
//
// ignore_noninstrumented_modules: librocksdb's atomics are invisible, so its
// calls of memcpy and delete look like races. This passes over what such C
// library calls touch, and still sees RocksDB's locks and all of our own loads
// and stores. A "race:librocksdb" suppression would hide every race of ours
// that has RocksDB in its stack, and "called_from_lib" would hide its locks.
const char* __tsan_default_options() {
  return "halt_on_error=1:die_after_fork=0:ignore_noninstrumented_modules=1";
}

// RocksDB hands a WAL from one writer to the next with those invisible atomics,
// and this base class's code is compiled into ours. Only a race in that code
// itself is passed over.
const char* __tsan_default_suppressions() {
  return "race_top:^rocksdb::FSWritableFile::\n";
}

}  // extern "C"

#pragma GCC visibility pop

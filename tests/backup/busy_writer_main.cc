// usage: test_busy_writer plugin|leveldb|stock DIR OPTIONS [WAL_DIR]
//
// Takes an order from each line of input, and ends with its input. Each answer
// is the number of keys acknowledged so far, unless this says otherwise.
//
//   work    Makes a synced write about every two milliseconds from now on.
//   rest    Ends those writes.
//   N       Writes at once until there are N keys.
//   switch  Starts a new WAL, in RocksDB without a flush.
//   fork    Goes on in a child, for which the parent waits. Answers its id.
//   daemon  Goes on in an orphaned grandchild. Answers its id.

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <functional>
#include <iostream>
#include <memory>
#include <string>

#include "prewal/rocksdb.h"
#include "rocksdb/db.h"
#include "rocksdb/version.h"
#ifdef PREWAL_HAS_LEVELDB
#include "leveldb/db.h"
#include "prewal/leveldb.h"
#endif

namespace prewal::test {
namespace {

namespace rdb = ROCKSDB_NAMESPACE;

template <typename Status>
void Require(const Status& status) {
  if (status.ok()) return;
  std::cout << status.ToString() << std::endl;
  _exit(1);
}

void GoOnInChild(bool parent_waits) {
  const pid_t child = fork();
  if (child == 0) return;
  if (parent_waits) waitpid(child, nullptr, 0);
  _exit(0);
}

[[noreturn]] void Serve(const std::function<void(const std::string&)>& put,
                        const std::function<void()>& switch_wal) {
  bool is_resting = true;
  for (int64_t count = 0;;) {
    if (!is_resting) put(std::to_string(count++));
    pollfd input = {STDIN_FILENO, POLLIN, 0};
    if (poll(&input, 1, 2) <= 0) continue;
    std::string line;
    if (!std::getline(std::cin, line)) _exit(0);
    if (line == "switch") switch_wal();
    if (line == "rest") is_resting = true;
    if (line == "work") is_resting = false;
    while (count < std::atoll(line.c_str())) put(std::to_string(count++));
    const bool forks = line == "fork" || line == "daemon";
    if (forks) GoOnInChild(line == "fork");
    if (line == "daemon") GoOnInChild(false);
    std::cout << (forks ? getpid() : count) << std::endl;
  }
}

void RunRocksDb(const std::vector<std::string>& words) {
  rdb::Options options;
  options.create_if_missing = true;
  options.compression = rdb::kNoCompression;
  options.max_write_buffer_number = 64;
  options.write_buffer_size = 4 << 20;
  options.allow_fallocate = false;
  if (words.size() > 3) options.wal_dir = words[3];
  std::unique_ptr<rdb::Env> env;
  if (words[0] == "plugin") {
    Options parsed;
    Require(ParseOptions(words[2], &parsed));
    Require(NewEnv(parsed, &env));
    options.env = env.get();
  }
#if ROCKSDB_MAJOR >= 10
  std::unique_ptr<rdb::DB> db;
#else
  rdb::DB* db = nullptr;
#endif
  Require(rdb::DB::Open(options, words[1], &db));
  // A table that is larger than a pipe holds, so that an archiver can stall.
  Require(db->Put({}, "ballast", std::string(1 << 20, 'b')));
  Require(db->Flush({}));
  Require(db->PauseBackgroundWork());
  rdb::WriteOptions synced;
  synced.sync = true;
  rdb::FlushOptions only_switch;
  only_switch.wait = false;
  only_switch.allow_write_stall = true;
  Serve([&](const std::string& key) { Require(db->Put(synced, key, key)); },
        [&] { Require(db->Flush(only_switch)); });
}

void RunLevelDb([[maybe_unused]] const std::vector<std::string>& words) {
#ifdef PREWAL_HAS_LEVELDB
  std::unique_ptr<leveldb::Env> env;
  Require(NewEnv(words[2], &env));
  leveldb::Options options;
  options.create_if_missing = true;
  options.env = env.get();
  leveldb::DB* db = nullptr;
  Require(leveldb::DB::Open(options, words[1], &db));
  leveldb::WriteOptions synced;
  synced.sync = true;
  Serve([&](const std::string& key) { Require(db->Put(synced, key, key)); },
        [&] { db->CompactRange(nullptr, nullptr); });
#endif
}

}  // namespace
}  // namespace prewal::test

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() < 3) return 2;
  (words[0] == "leveldb" ? prewal::test::RunLevelDb
                         : prewal::test::RunRocksDb)(words);
  return 2;
}

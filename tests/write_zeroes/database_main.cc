// usage: database write DIR COUNT
//        database cut|cut-unsynced DIR CUE PERCENT STATE_FILE
//        database check DIR COUNT
//
// A stock RocksDB program for the guest of scripts/test-write-zeroes. The first
// two print the count of acknowledged writes as it rises. A cut takes the disk
// offline when write number CUE has had PERCENT of its expected time.

#include <rocksdb/db.h>

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <future>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

constexpr int kWritesPerWal = 100;

std::string KeyOf(int index) { return std::to_string(1000000 + index); }

std::string ValueOf(int index) {
  std::string value;
  while (value.size() < 6000) value += KeyOf(index);
  return value;
}

void Require(const rocksdb::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

// It is never closed, since its disk may be gone.
rocksdb::DB* Open(const std::string& directory, bool is_new) {
  rocksdb::Options options;
  options.create_if_missing = is_new;
  options.disable_auto_compactions = true;
  options.write_buffer_size = 1 << 20;
  options.max_write_buffer_number = 8;
  options.max_bgerror_resume_count = 0;
  rocksdb::DB* db = nullptr;
  Require(rocksdb::DB::Open(options, directory, &db));
  // So each spare gets blocks that hold the old pattern, and every WAL is kept.
  Require(db->DisableFileDeletions());
  return db;
}

rocksdb::Status Write(rocksdb::DB* db, int index, bool sync) {
  if (index > 0 && index % kWritesPerWal == 0) {
    rocksdb::FlushOptions flush;
    flush.wait = false;
    flush.allow_write_stall = true;
    if (rocksdb::Status status = db->Flush(flush); !status.ok()) return status;
  }
  rocksdb::WriteOptions options;
  options.sync = sync;
  rocksdb::Status status = db->Put(options, KeyOf(index), ValueOf(index));
  if (status.ok()) std::cout << index + 1 << std::endl;
  return status;
}

void WriteUntilCut(rocksdb::DB* db, bool sync, int cue, int percent,
                   const std::string& state_file) {
  Clock::duration expected{};
  int index = 0;
  for (; index < cue; ++index) {
    const Clock::time_point start = Clock::now();
    Require(Write(db, index, sync));
    if (index == cue - kWritesPerWal) expected = Clock::now() - start;
  }
  std::ofstream state(state_file);
  auto cut = std::async(std::launch::async, [&] {
    std::this_thread::sleep_for(expected * percent / 100);
    state << "offline" << std::endl;
  });
  while (index < cue + kWritesPerWal - 1 && Write(db, index, sync).ok())
    ++index;
  cut.get();
  if (!state) throw std::runtime_error("the disk did not go offline");
}

// The write that was under way may have survived too.
void Check(rocksdb::DB* db, int acknowledged) {
  const std::unique_ptr<rocksdb::Iterator> entry(db->NewIterator({}));
  int index = 0;
  for (entry->SeekToFirst(); entry->Valid(); entry->Next(), ++index) {
    if (index > acknowledged || entry->key() != KeyOf(index) ||
        entry->value() != ValueOf(index)) {
      throw std::runtime_error("wrong entry " + entry->key().ToString());
    }
  }
  Require(entry->status());
  if (index < acknowledged) {
    throw std::runtime_error("lost " + std::to_string(acknowledged - index));
  }
}

void Run(const std::vector<std::string>& words) {
  const std::string& verb = words.at(0);
  const int count = std::stoi(words.at(2));
  rocksdb::DB* db = Open(words.at(1), verb != "check");
  if (verb == "check") {
    Check(db, count);
  } else if (verb == "write") {
    for (int index = 0; index < count; ++index) Require(Write(db, index, true));
    Require(db->Close());
  } else {
    WriteUntilCut(db, verb == "cut", count, std::stoi(words.at(3)),
                  words.at(4));
  }
}

}  // namespace

int main(int argc, char** argv) try {
  Run({argv + 1, argv + argc});
  std::_Exit(0);
} catch (const std::exception& exception) {
  std::cerr << exception.what() << std::endl;
  std::_Exit(1);
}

#ifndef PREWAL_TESTS_BACKUP_FIXTURE_H_
#define PREWAL_TESTS_BACKUP_FIXTURE_H_

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "tests/power_cut/real_volume.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace prewal::test {

using Words = std::vector<std::string>;

// Those of "plugin", "leveldb" and "preload" that were built.
Words Routes();

// Runs a program, expects `exit_code`, and returns all that it printed.
std::string OutputOf(const Words& words, int exit_code = 0);

// Reads `process`'s output up to a line with `part`, and returns that.
std::string AwaitLine(Subprocess* process, const std::string& part);

// A busy database in another process, on a file system of the test's own.
class BusyDatabaseTest : public testing::Test {
 protected:
  void SetUp() override;

  // These start busy_writer_main.cc; the route "preload" is its "stock"
  // preloaded. The default mode would make a test depend on the disk's speed.
  void StartWriter(const std::string& route = "plugin",
                   const std::string& options = "mode=zeros");
  void StartRestingWriter(const std::string& route, const std::string& options);

  // Returns the writer's answer.
  int64_t Tell(const std::string& order);
  void AwaitWrites(int64_t count);
  void StopWriterWhilePadded();

  // These open no WAL.
  std::string Wal() const { return WalsIn(db_).back(); }
  ino_t WalInode() const;
  bool IsPadded() const;
  bool BecomesPadded() const;
  nlohmann::json Status() const;

  // Over enough writes to be pre-sized otherwise, and a switch of the WAL.
  void ExpectStaysStock();

  // Opens `copy` with the writer's engine and its default options.
  void ExpectStockFinds(const std::string& copy, int64_t keys) const;

  std::optional<RealVolume> volume_;
  std::string db_;
  std::string route_;
  ScratchDir scratch_{ScratchDir::Medium::kMemoryIfPossible};
  std::optional<Subprocess> writer_;
};

}  // namespace prewal::test

#endif  // PREWAL_TESTS_BACKUP_FIXTURE_H_

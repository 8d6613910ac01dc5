#ifndef PREWAL_TESTS_BACKUP_FIXTURE_H_
#define PREWAL_TESTS_BACKUP_FIXTURE_H_

#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <vector>

#include "tests/power_cut/real_volume.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace prewal::test {

using Words = std::vector<std::string>;

// Runs a program, expects `exit_code`, and returns all that it printed.
std::string OutputOf(const Words& words, int exit_code = 0);

// Reads `process`'s output up to a line with `part`, and returns that.
std::string AwaitLine(Subprocess* process, const std::string& part);

// A busy database in another process, on a file system of the test's own.
class BusyDatabaseTest : public testing::Test {
 protected:
  void SetUp() override;

  // Starts busy_writer_main.cc; the route "preload" is its "stock" preloaded.
  void StartWriter(const std::string& route = "plugin",
                   const std::string& options = "");
  // Returns the number of keys acknowledged.
  int64_t Tell(const std::string& order);
  void StopWriterWhilePadded();

  // These open no WAL.
  bool IsPadded() const;
  bool BecomesPadded() const;

  // Over enough writes to be pre-sized otherwise, and a switch of the WAL.
  void ExpectStaysStock();

  std::optional<RealVolume> volume_;
  std::string db_;
  ScratchDir scratch_{ScratchDir::Medium::kMemoryIfPossible};
  std::optional<Subprocess> writer_;
};

}  // namespace prewal::test

#endif  // PREWAL_TESTS_BACKUP_FIXTURE_H_

// Stock secondaries that attach to a busy primary on a busy machine.

#include <atomic>
#include <cstdlib>
#include <thread>

#include "tests/support/process.h"
#include "tests/support/test_db.h"

namespace prewal::test {
namespace {

using SecondariesTest = DbTest;

// Each gets a primary of its own, or it would find a WAL that is plain already.
void AttachOne(int* errors) {
  const ScratchDir dir;
  const Db db = Open(PluginOptions("mode=zeros"), dir.path());
  PutRange(db.get(), 0, 1);
  std::atomic<int64_t> acknowledged{1};
  std::atomic<bool> is_done{false};
  std::thread writer([&] {
    for (; !is_done; ++acknowledged) {
      PutRange(db.get(), acknowledged, acknowledged + 1);
    }
  });
  const std::string wal = WalsIn(dir.path()).back();
  const uint64_t inode = InodeOf(wal);
  Subprocess secondary({PREWAL_TEST_SECONDARY, "stock", dir.path()});
  // It catches up before the move, and twice from the file that is fed.
  for (int round = 0; round < 3; ++round) {
    const int64_t wanted = acknowledged;
    secondary.WriteLine("");
    const std::string answer = secondary.ReadLine().value_or("nothing");
    if (answer.rfind("Corruption: missing start", 0) == 0) {
      ++*errors;
      break;
    }
    EXPECT_GE(std::strtoll(answer.c_str(), nullptr, 10), wanted) << answer;
    const int64_t seen = acknowledged;
    EXPECT_TRUE(Eventually([&] { return acknowledged > seen + 3; }));
    if (round > 0) continue;
    // A size that is told to the engine makes the move at once.
    uint64_t size_bytes = 0;
    EXPECT_OK(db->GetEnv()->GetFileSize(wal, &size_bytes));
  }
  is_done = true;
  writer.join();
  EXPECT_GT(StatsOf(dir.path()).lease_breaks, 0U);
  EXPECT_NE(InodeOf(wal), inode);
}

// PREWAL_ROUNDS=1000 makes a long run of it.
TEST_F(SecondariesTest, NoneIsWrongAndNoneFailsBesideFourBusyLoops) {
  const char* rounds = std::getenv("PREWAL_ROUNDS");
  std::atomic<bool> is_done{false};
  int errors = 0;
  std::vector<std::thread> loops(4);
  for (std::thread& loop : loops) {
    loop = std::thread([&] {
      while (!is_done) {
      }
    });
  }
  for (int left = rounds != nullptr ? std::stoi(rounds) : 10; left > 0;
       --left) {
    AttachOne(&errors);
  }
  is_done = true;
  for (std::thread& loop : loops) loop.join();
  EXPECT_EQ(errors, 0) << "secondaries were told of a write in doubt";
}

}  // namespace
}  // namespace prewal::test

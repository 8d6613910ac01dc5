#include "tests/backup/fixture.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>

#include "env/core/format/log_scan.h"

namespace prewal::test {

std::string OutputOf(const Words& words, int exit_code) {
  std::string output;
  EXPECT_EQ(Subprocess(words).Wait(&output), exit_code) << output;
  return output;
}

std::string AwaitLine(Subprocess* process, const std::string& part) {
  std::string skipped;
  while (const std::optional<std::string> line = process->ReadLine()) {
    if (line->find(part) != std::string::npos) return *line;
    skipped += *line + "\n";
  }
  throw std::runtime_error("no line with '" + part + "' in:\n" + skipped);
}

void BusyDatabaseTest::SetUp() {
  RequireRealDisks();
  if (IsSkipped() || HasFatalFailure()) return;
  db_ = volume_.emplace("ext4").path() + "/db";
  ASSERT_EQ(mkdir(db_.c_str(), 0755), 0);
}

void BusyDatabaseTest::StartWriter(const std::string& route,
                                   const std::string& options) {
  Words environment;
#ifdef PREWAL_PRELOAD
  if (route == "preload") environment = {"LD_PRELOAD=" PREWAL_PRELOAD};
#endif
  writer_.emplace(Words{PREWAL_BUSY_WRITER, route, db_, options}, environment);
  Tell("count");
}

int64_t BusyDatabaseTest::Tell(const std::string& order) {
  writer_->WriteLine(order);
  const std::string answer = writer_->ReadLine().value_or("it has ended");
  if (answer.find_first_not_of("0123456789") != std::string::npos) {
    throw std::runtime_error("the writer failed: " + answer);
  }
  return std::stoll(answer);
}

void BusyDatabaseTest::StopWriterWhilePadded() {
  ASSERT_TRUE(Eventually([&] {
    kill(writer_->pid(), SIGSTOP);
    waitpid(writer_->pid(), nullptr, WUNTRACED);
    if (IsPadded()) return true;
    kill(writer_->pid(), SIGCONT);
    return false;
  }));
}

bool BusyDatabaseTest::IsPadded() const {
  // The tests' WALs have small numbers, and hold much less than a padded one.
  for (int number = 1; number < 100; ++number) {
    const std::string path =
        db_ + "/" + std::to_string(1000000 + number).substr(1) + ".log";
    struct stat status {};
    if (stat(path.c_str(), &status) == 0 && core::MayBeMarked(status.st_size) &&
        status.st_size != core::kBlockBytes) {
      return true;
    }
  }
  return false;
}

bool BusyDatabaseTest::BecomesPadded() const {
  return Eventually([&] { return IsPadded(); });
}

void BusyDatabaseTest::ExpectStaysStock() {
  for (const char* order : {"count", "switch"}) {
    // Each answer follows a write. A writer warms up, and retries, in fewer.
    for (const int64_t end = Tell(order) + 150; Tell("count") < end;) {
      ASSERT_FALSE(IsPadded()) << "after " << order;
      usleep(5000);
    }
  }
}

}  // namespace prewal::test

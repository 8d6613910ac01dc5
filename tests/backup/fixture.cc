#include "tests/backup/fixture.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>

#include "env/core/format/log_scan.h"
#include "tests/support/test_db.h"
#ifdef PREWAL_HAS_LEVELDB
#include "leveldb/db.h"
#endif

namespace prewal::test {

namespace {

template <typename Database>
void ExpectKeys(Database* db, int64_t keys) {
  for (int64_t index = 0; index < keys; ++index) {
    std::string value;
    ASSERT_OK(db->Get({}, std::to_string(index), &value))
        << index << " of " << keys;
    ASSERT_EQ(value, std::to_string(index));
  }
}

}  // namespace

Words Routes() {
  Words routes = {"plugin"};
#ifdef PREWAL_HAS_LEVELDB
  routes.emplace_back("leveldb");
#endif
#ifdef PREWAL_PRELOAD
  routes.emplace_back("preload");
#endif
  return routes;
}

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
  StartRestingWriter(route, options);
  Tell("work");
  AwaitWrites(1);
}

void BusyDatabaseTest::StartRestingWriter(const std::string& route,
                                          const std::string& options) {
  route_ = route;
  Words environment;
#ifdef PREWAL_PRELOAD
  if (route == "preload") {
    environment = {"LD_PRELOAD=" PREWAL_PRELOAD, "PREWAL_OPTIONS=" + options};
  }
#endif
  writer_.emplace(Words{PREWAL_BUSY_WRITER, route, db_, options}, environment);
}

int64_t BusyDatabaseTest::Tell(const std::string& order) {
  writer_->WriteLine(order);
  const std::string answer = writer_->ReadLine().value_or("it has ended");
  if (answer.find_first_not_of("0123456789") != std::string::npos) {
    throw std::runtime_error("the writer failed: " + answer);
  }
  return std::stoll(answer);
}

void BusyDatabaseTest::AwaitWrites(int64_t count) {
  for (const int64_t end = Tell("count") + count; Tell("count") < end;) {
    usleep(5000);
  }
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

ino_t BusyDatabaseTest::WalInode() const {
  struct stat status {};
  EXPECT_EQ(stat(Wal().c_str(), &status), 0);
  return status.st_ino;
}

bool BusyDatabaseTest::IsPadded() const {
  // The tests' WALs hold much less than a padded one.
  for (const std::string& path : WalsIn(db_)) {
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

nlohmann::json BusyDatabaseTest::Status() const {
  return nlohmann::json::parse(
      OutputOf({PREWAL_COMMAND, "status", "--json", db_}))["database"];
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

void BusyDatabaseTest::ExpectStockFinds(const std::string& copy,
                                        int64_t keys) const {
#ifdef PREWAL_HAS_LEVELDB
  if (route_ == "leveldb") {
    leveldb::DB* db = nullptr;
    ASSERT_OK(leveldb::DB::Open({}, copy, &db));
    ExpectKeys(std::unique_ptr<leveldb::DB>(db).get(), keys);
    return;
  }
#endif
  ExpectKeys(Open(StockOptions(), copy).get(), keys);
}

}  // namespace prewal::test

// The real archivers restore every key that was acknowledged before they began.

#include <csignal>
#include <filesystem>
#include <tuple>

#include "tests/backup/fixture.h"

namespace prewal::test {
namespace {

// Passes its input on so slowly that the writer overtakes the archiver.
constexpr char kSlowly[] = R"sh(slowly() {
  while [ "$(dd bs=32k count=1 status=none | tee -a "$1" | wc -c)" != 0 ]
  do sleep 0.005;
done
}
)sh";

// Each copies the directory `db` into the directory $1, and may use the path
// $2.
struct Archiver {
  const char* name;
  const char* script;
};

// GNU tar and borg exit with 1 if a file grows while it is read, as on stock.
constexpr Archiver kArchivers[] = {
    {"tar", R"({ tar -cf - db || test $? = 1; } | slowly "$2"
               tar -C "$1" -xf "$2")"},
    {"bsdtar", R"(bsdtar -cf - db | slowly "$2"; bsdtar -C "$1" -xf "$2")"},
    {"busybox", R"(busybox tar -cf - db | slowly "$2"; tar -C "$1" -xf "$2")"},
    {"tarfile", R"(python3 -c 'import sys, tarfile
with tarfile.open(fileobj=sys.stdout.buffer, mode="w|") as out: out.add("db")
' | slowly "$2"; tar -C "$1" -xf "$2")"},
    {"borg", R"(export BORG_BASE_DIR=$2.home
                borg init -e none "$2" 2>/dev/null
                borg create "$2::a" db || test $? = 1
                cd "$1"; borg extract "$2::a")"},
    {"rsync", R"(rsync -a db "$1")"},
    {"cp", R"(cp -a db "$1")"},
};

void PrintTo(const Archiver& archiver, std::ostream* out) {
  *out << archiver.name;
}

class BackupTest
    : public BusyDatabaseTest,
      public testing::WithParamInterface<std::tuple<Archiver, std::string>> {
 protected:
  void SetUp() override {
    BusyDatabaseTest::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    StartWriter(std::get<std::string>(GetParam()));
    ASSERT_TRUE(BecomesPadded());
  }

  void ExpectBackupHolds(int64_t keys) const {
    const ScratchDir restored(ScratchDir::Medium::kMemoryIfPossible);
    const std::string output = OutputOf(
        {"env", "-C", volume_->path(), "bash", "-e", "-o", "pipefail", "-c",
         std::string(kSlowly) + std::get<Archiver>(GetParam()).script, "bash",
         restored.path(), restored / "archive"});
    EXPECT_PRED_FORMAT2(testing::IsNotSubstring, "shrank", output);
    ExpectStockFinds(restored / "db", keys);
  }

  // The first backup must have left a WAL that is fit for the next.
  void ExpectWriterGoesOn() {
    AwaitWrites(20);
    ASSERT_TRUE(BecomesPadded());
    ExpectBackupHolds(Tell("count"));
  }
};

TEST_P(BackupTest, OfABusyWriter) {
  ExpectBackupHolds(Tell("count"));
  ExpectWriterGoesOn();
}

TEST_P(BackupTest, OfAQuietWriter) {
  ExpectBackupHolds(Tell("rest"));
  Tell("work");
  ExpectWriterGoesOn();
}

TEST_P(BackupTest, OfAStoppedWriter) {
  const int64_t keys = Tell("count");
  StopWriterWhilePadded();
  ExpectBackupHolds(keys);
  kill(writer_->pid(), SIGCONT);
  ExpectWriterGoesOn();
}

INSTANTIATE_TEST_SUITE_P(With, BackupTest,
                         testing::Combine(testing::ValuesIn(kArchivers),
                                          testing::ValuesIn(Routes())),
                         [](const auto& row) {
                           return std::get<Archiver>(row.param).name +
                                  ("_" + std::get<std::string>(row.param));
                         });

}  // namespace
}  // namespace prewal::test

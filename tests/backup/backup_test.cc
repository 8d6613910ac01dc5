// The real archivers restore every key that was acknowledged before they began.

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "tests/backup/fixture.h"
#include "tests/support/test_db.h"

namespace prewal::test {
namespace {

// Shell commands. $1 is the parent of the directory `db`, $2 the archive and $3
// where to restore it.
struct Archiver {
  const char* name;
  const char* create;
  const char* extract = R"(tar -C "$3" -xf "$2")";
};

// GNU tar exits with 1 if a file grows while it is read, as it does on stock.
constexpr Archiver kArchivers[] = {
    {"tar", R"(tar -C "$1" -cf "$2" db || test $? = 1)"},
    {"bsdtar", R"(bsdtar -C "$1" -cf "$2" db)"},
    {"tarfile", R"(cd "$1" && python3 -c 'import sys, tarfile
with tarfile.open(sys.argv[1], "w|") as archive: archive.add("db")' "$2")"},
    // So does borg, which also says so of a file that it could not open.
    {"borg",
     R"(cd "$1" && borg init -e none "$2" 2>/dev/null &&
        { borg create --read-special "$2::a" db || test $? = 1; })",
     R"(cd "$3" && borg extract "$2::a")"},
};

void PrintTo(const Archiver& archiver, std::ostream* out) {
  *out << archiver.name;
}

class BackupTest : public BusyDatabaseTest,
                   public testing::WithParamInterface<Archiver> {
 protected:
  Words Shell(const char* script, const std::string& archive) const {
    return {"env",
            "BORG_BASE_DIR=" + scratch_.path(),
            "sh",
            "-c",
            script,
            "sh",
            volume_->path(),
            archive,
            scratch_ / "restored"};
  }

  Words Create(Words prefix, const std::string& archive) const {
    const Words create = Shell(GetParam().create, archive);
    prefix.insert(prefix.end(), create.begin(), create.end());
    return prefix;
  }

  void ExpectRestores(const std::string& archive, int64_t keys) const {
    std::filesystem::remove_all(scratch_ / "restored");
    std::filesystem::create_directory(scratch_ / "restored");
    OutputOf(Shell(GetParam().extract, archive));
    const Db db = OpenReadOnly(StockOptions(), scratch_ / "restored/db");
    for (int64_t index = 0; index < keys; ++index) {
      std::string value;
      ASSERT_OK(db->Get({}, std::to_string(index), &value)) << index;
      ASSERT_EQ(value, std::to_string(index));
    }
  }

  // With nothing in its way, the archiver meets the live WAL.
  void ExpectWholeBackup(const Words& prefix) {
    const int64_t keys = Tell("count");
    const std::string output = OutputOf(Create(prefix, scratch_ / "quick"));
    EXPECT_PRED_FORMAT2(testing::IsNotSubstring, "unavailable", output);
    ExpectRestores(scratch_ / "quick", keys);
  }

  // The archiver stalls on a pipe while the WAL is switched twice: borg on one
  // that it reads, the others on the one that they write.
  void ExpectWholeStalledBackup(const Words& prefix) {
    const bool is_borg = GetParam().name == std::string("borg");
    const std::string archive = scratch_ / "stalled";
    const std::string pipe = volume_->path() + "/pipe";
    ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
    // By a second name, so that the test is no reader of the directory.
    if (is_borg) std::filesystem::create_hard_link(pipe, db_ + "/pipe");
    const int64_t keys = Tell("count");
    Subprocess archiver(Create(prefix, is_borg ? archive : pipe));
    {
      core::ScopedFd end;
      ASSERT_EQ(end.Open(pipe, is_borg ? O_WRONLY : O_RDONLY), 0);
      std::string bytes;
      const auto drain = [&](size_t limit) {
        char chunk[4096];
        for (ssize_t got = 0; !is_borg && bytes.size() < limit &&
                              (got = read(end.get(), chunk, 4096)) > 0;) {
          bytes.append(chunk, got);
        }
      };
      drain(1);
      ExpectStaysStock();
      ExpectStaysStock();
      drain(SIZE_MAX);
      if (!is_borg) WriteFile(archive, bytes);
    }
    std::string output;
    EXPECT_EQ(archiver.Wait(&output), 0) << output;
    ExpectRestores(archive, keys);
  }

  void ExpectWholeBusyBackups(const Words& prefix) {
    ASSERT_TRUE(BecomesPadded());
    ExpectWholeBackup(prefix);
    ASSERT_TRUE(BecomesPadded());
    ExpectWholeStalledBackup(prefix);
    EXPECT_TRUE(BecomesPadded());
  }
};

TEST_P(BackupTest, OfAQuietDatabaseNeedsNoHelp) {
  StartWriter();
  ASSERT_TRUE(BecomesPadded());
  Tell("rest");
  ASSERT_TRUE(Eventually([&] { return !IsPadded(); }));
  ExpectWholeBackup({});
}

TEST_P(BackupTest, OfABusyDatabaseUnderAPause) {
  StartWriter();
  ExpectWholeBusyBackups({PREWAL_COMMAND, "pause", db_, "--"});
}

INSTANTIATE_TEST_SUITE_P(With, BackupTest, testing::ValuesIn(kArchivers),
                         [](const auto& row) { return row.param.name; });

}  // namespace
}  // namespace prewal::test

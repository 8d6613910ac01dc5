// Running databases, and files that belong to someone else.

#include <grp.h>
#include <unistd.h>

#include "tests/tools/fixture.h"
#include "tools/trim/trim.h"

namespace prewal::test {
namespace {

constexpr uid_t kNobody = 65534;

class InUseTest : public ToolTest {
 protected:
  const std::string us_ = "process " + std::to_string(getpid());
};

TEST_F(InUseTest, LiveWalIsNotOpened) {
  for (const std::string& wal_dir : {path_, dir_ / "wals"}) {
    fs::remove_all(path_);
    rdb::Options options = PluginOptions("mode=zeros");
    options.wal_dir = wal_dir;
    const Db db = Open(options, path_);
    PutRange(db.get(), 0, 50);
    const std::string wal = WalsIn(wal_dir).back();

    ExpectLine({"inspect", wal}, 0, "live in " + us_);
    ExpectLine({"inspect", wal_dir}, 0, "live in " + us_);
    ExpectLine({"trim", wal_dir}, 3, us_);
    ExpectLine({"trim", wal_dir, "--dry_run"}, 3, us_);
    PutRange(db.get(), 50, 51);
    EXPECT_EQ(StatsOf(wal_dir).lease_breaks, 0U);
    EXPECT_TRUE(StatsOf(wal_dir).presizing);
  }
}

TEST_F(InUseTest, StockWriterIsLive) {
  const Db db = Open(options_, path_);
  ExpectLine({"inspect", Wal()}, 0, "live in " + us_);
  ExpectLine({"trim", path_}, 3, "is in use by " + us_);
}

TEST_F(InUseTest, WriterInASeparateWalDirIsFoundBeforeAnyCut) {
  options_.wal_dir = dir_ / "wals";
  const Db db = Open(options_, path_);
  PutRange(db.get(), 0, 5);
  WriteFile(options_.wal_dir + "/1.log", Padded(""));
  const Files before = FilesIn(options_.wal_dir);
  ExpectLine({"trim", options_.wal_dir}, 3, "is live");
  EXPECT_TRUE(FilesIn(options_.wal_dir) == before);
}

TEST_F(InUseTest, TrimHoldsTheLockWhileItCuts) {
  const std::string log = WriteWal(0, 10);
  WriteFile(Wal(), Padded(log));
  const ScopedHook hook(kernel_, [&](Call& call, const Proceed& proceed) {
    if (call.op == Op::kFtruncate) {
      ExpectLine({"trim", path_}, 3, "is in use by " + us_);
    }
    return proceed();
  });
  tools::TrimDirectory(path_, tools::TrimMode::kCut);
  EXPECT_EQ(FileSize(Wal()), log.size());
}

class PermissionTest : public ToolTest {
 protected:
  // Leaves a torn WAL, in a database that root does not own.
  void SetUp() override {
    const std::string log = WriteWal(0, 10);
    wal_ = Wal();
    WriteFile(wal_, Padded(log.substr(0, 5000)));
    if (geteuid() != 0) return;
    for (const std::string& path :
         {dir_.path(), path_, wal_, path_ + "/LOCK"}) {
      ASSERT_EQ(chown(path.c_str(), kNobody, kNobody), 0);
    }
  }

  // Runs `verb` on the database, unprivileged, while `path` has `mode`.
  void ExpectDenied(const std::string& verb, const std::string& path, int mode,
                    const std::string& cause = "Permission denied") {
    SCOPED_TRACE(verb + " " + path);
    const Files before = FilesIn(path_);
    // The build directory may be out of that user's reach.
    fs::copy(PREWAL_COMMAND, dir_ / "prewal", fs::copy_options::skip_existing);
    fs::permissions(dir_ / "prewal", fs::perms{0755});
    command_ = "./prewal";
    const fs::perms usual = fs::status(path).permissions();
    fs::permissions(path, static_cast<fs::perms>(mode));
    const pid_t child = Fork([&] {
      fs::current_path(dir_.path());
      ASSERT_TRUE(geteuid() != 0 ||
                  (setgroups(0, nullptr) == 0 && setgid(kNobody) == 0 &&
                   setuid(kNobody) == 0));
      ExpectLine({verb, "db"}, 1, cause);
    });
    EXPECT_EQ(WaitFor(child), 0);
    fs::permissions(path, usual);
    EXPECT_TRUE(FilesIn(path_) == before);
  }

  std::string wal_;
};

TEST_F(PermissionTest, DenialIsOneLineAndChangesNothing) {
  ExpectDenied("inspect", wal_, 0);
  ExpectDenied("inspect", path_, 0);
  ExpectDenied("trim", wal_, 0400);
  ExpectDenied("trim", path_, 0500);
  ExpectDenied("trim", path_ + "/LOCK", 0400);
}

TEST_F(PermissionTest, WritersMustBeRuledOut) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root, to be two users";
  fs::remove(path_ + "/LOCK");
  ASSERT_EQ(chown(wal_.c_str(), 0, 0), 0);
  ExpectDenied("trim", wal_, 0666, "cannot tell whether");
}

TEST_F(PermissionTest, OwnerAndModeStayAndPassToTheCopy) {
  fs::permissions(wal_, fs::perms{0660});
  struct stat before {};
  ASSERT_EQ(stat(wal_.c_str(), &before), 0);
  Run({"trim", path_});
  for (const std::string& path : {wal_, wal_ + ".cut-4608"}) {
    struct stat after {};
    ASSERT_EQ(stat(path.c_str(), &after), 0);
    EXPECT_EQ(std::tie(after.st_uid, after.st_gid, after.st_mode),
              std::tie(before.st_uid, before.st_gid, before.st_mode));
  }
}

}  // namespace
}  // namespace prewal::test

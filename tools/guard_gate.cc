#include "tools/guard_gate.h"

#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <future>
#include <list>
#include <map>
#include <thread>

#include "env/core/format/log_format.h"
#include "tools/failure.h"
#include "tools/guard_post.h"
#include "tools/service_manager.h"

namespace prewal::tools {
namespace {

constexpr int kPausingPollMillis = 50;
constexpr int kIdlePollMillis = 500;
constexpr std::chrono::milliseconds kWatchdogInterval(500);

// So that a flood of opens starves no deadline.
constexpr int kMaxOpensPerRound = 64;

// Each takes a fanotify group, of which all of root's programs get 128.
constexpr int kMaxPostsWithWalMarks = 64;

// `prewal status` must not end what it came to see. Whoever feigns the name
// only spoils their own copy.
bool IsPrewalCommand(pid_t pid) {
  std::string name;
  std::getline(std::ifstream("/proc/" + std::to_string(pid) + "/comm"), name);
  return pid == getpid() || name == "prewal";
}

}  // namespace

class Gate::Loop {
 public:
  explicit Loop(Gate* gate) : gate_(*gate) {}

  [[noreturn]] void Run() {
    for (GuardTime next_ping;;) {
      Wait();
      const GuardTime now = std::chrono::steady_clock::now();
      UpdatePosts();
      AnswerOpens(now);
      ReadNotices(now);
      for (auto& [id, post] : posts_) post.Advance(now);
      if (now < next_ping) continue;
      NotifyServiceManager("WATCHDOG=1");
      next_ping = now + kWatchdogInterval;
    }
  }

 private:
  // Several can share a directory, after a fork. One's keeper serves its post.
  struct Writer {
    std::shared_ptr<Keeper> keeper;
    core::ScopedFd process;  // Readable once it has ended.
    std::optional<core::FileId> directory;
  };

  void Wait() {
    std::vector<pollfd> polled;
    int timeout_millis = kIdlePollMillis;
    for (const auto& [id, post] : posts_) {
      polled.push_back({post.wal_opens_fd(), POLLIN, 0});
      if (post.is_pausing()) timeout_millis = kPausingPollMillis;
    }
    for (const Writer& writer : writers_) {
      polled.push_back({writer.process.get(), POLLIN, 0});
    }
    for (const int fd : {gate_.wake_.get(), opens_.fd(), notices_.fd()}) {
      polled.push_back({fd, POLLIN, 0});
    }
    // It fails if the list is longer than the limit on descriptors.
    if (poll(polled.data(), polled.size(), timeout_millis) < 0) usleep(1000);
    eventfd_t wakes = 0;
    eventfd_read(gate_.wake_.get(), &wakes);
    auto result = polled.begin();
    for (auto& [id, post] : posts_) {
      if ((result++)->revents != 0) {
        post.OnWalOpen(std::chrono::steady_clock::now());
      }
    }
    // At once, since an umount may follow.
    for (const Writer& writer : writers_) {
      if ((result++)->revents != 0) writers_ended_.push_back(writer.keeper);
    }
  }

  void UpdatePosts() {
    std::unique_lock lock(gate_.mutex_);
    const auto added = std::exchange(gate_.added_, {});
    lock.unlock();
    for (const std::shared_ptr<Keeper>& keeper : added) {
      const int process = syscall(SYS_pidfd_open, keeper->database().pid, 0);
      writers_.push_back({keeper, core::ScopedFd(process), std::nullopt});
    }
    writers_.remove_if([&](const Writer& writer) {
      if (writer.keeper->phase() <= Keeper::Phase::kReady &&
          std::count(writers_ended_.begin(), writers_ended_.end(),
                     writer.keeper) == 0) {
        return false;
      }
      const Post* post = writer.directory ? PostOf(*writer.directory) : nullptr;
      if (post != nullptr && post->keeper() == writer.keeper) {
        posts_.erase(*writer.directory);
      }
      writer.keeper->Stop();
      return true;
    });
    writers_ended_.clear();
    for (Writer& writer : writers_) {
      if (writer.keeper->phase() == Keeper::Phase::kReady) Install(&writer);
    }
  }

  void Install(Writer* writer) {
    const core::FileId id =
        writer->keeper->Look([](const Keeper::View& view) { return view.id; });
    writer->directory = id;
    if (Post* post = PostOf(id)) {
      post->ForgetReader(writer->keeper->database().pid);
      return;
    }
    const bool marks_wals =
        std::count_if(posts_.begin(), posts_.end(), [](const auto& entry) {
          return entry.second.marks_wals();
        }) < kMaxPostsWithWalMarks;
    try {
      posts_.try_emplace(id, writer->keeper, &opens_, &notices_, marks_wals);
    } catch (const Failure& failure) {
      writer->keeper->SetProblem(failure.what());
      writer->keeper->Retire();
    }
  }

  Post* PostOf(const core::FileId& id) {
    const auto found = posts_.find(id);
    return found != posts_.end() ? &found->second : nullptr;
  }

  bool IsReader(pid_t pid, const core::FileId& directory) const {
    return std::none_of(writers_.begin(), writers_.end(),
                        [&](const Writer& writer) {
                          return writer.keeper->database().pid == pid &&
                                 writer.directory == directory;
                        }) &&
           !IsPrewalCommand(pid);
  }

  void AnswerOpens(GuardTime now) {
    for (int count = 0; count < kMaxOpensPerRound; ++count) {
      std::optional<DirectoryOpens::Open> open = opens_.Next();
      if (!open) return;
      struct stat status {};
      static_cast<void>(core::StatOf(open->directory.get(), &status));
      Post* post = PostOf(core::IdOf(status));
      if (post != nullptr && IsReader(open->pid, core::IdOf(status))) {
        post->OnDirectoryOpen(std::move(*open), now);
      } else {
        opens_.Allow(*open);
      }
    }
  }

  void ReadNotices(GuardTime now) {
    for (const FileNotices::Notice& notice : notices_.Next()) {
      for (auto& [id, post] : posts_) {
        if (post.notice_key() != notice.directory_key) continue;
        if (notice.was_named && core::WalNumber(notice.name)) {
          post.keeper()->ListAgain();
        }
        if (notice.was_opened && IsReader(notice.pid, id)) {
          post.OnFileOpened(notice.pid, notice.name, now);
        }
      }
    }
  }

  Gate& gate_;
  DirectoryOpens opens_;
  FileNotices notices_;
  std::list<Writer> writers_;
  std::vector<std::shared_ptr<Keeper>> writers_ended_;
  std::map<core::FileId, Post> posts_;
};

std::shared_ptr<Gate> Gate::Start() {
  auto gate = std::make_shared<Gate>();
  std::promise<void> started;
  std::future<void> outcome = started.get_future();
  std::thread([gate, started = std::move(started)]() mutable {
    std::optional<Loop> loop;
    try {
      Check(unshare(CLONE_FILES) != 0 ? errno : 0, "unshare", "descriptors");
      loop.emplace(gate.get());
    } catch (const Failure&) {
      started.set_exception(std::current_exception());
      return;
    }
    started.set_value();
    loop->Run();
  }).detach();
  outcome.get();
  return gate;
}

Gate::Gate() : wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  Check(wake_.get() < 0 ? errno : 0, "create", "an eventfd");
}

void Gate::Add(std::shared_ptr<Keeper> keeper) {
  const std::lock_guard lock(mutex_);
  added_.push_back(std::move(keeper));
  Wake();
}

void Gate::Wake() const { eventfd_write(wake_.get(), 1); }

}  // namespace prewal::tools

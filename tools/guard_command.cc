// prewal guard
//
// The main thread finds databases and prints. A Keeper for each touches its
// disk, and the Gate holds readers at a Post for each directory.

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <ctime>
#include <map>
#include <thread>

#include "tools/command.h"
#include "tools/guard_gate.h"
#include "tools/service_manager.h"

namespace prewal::tools {
namespace {

constexpr char kGuardHelp[] =
    R"(Makes unchanged backup jobs work on busy databases. When another program opens a
WAL directory, the guard holds it until the padding has been removed. Pre-sizing
resumes when that program is done. The guard never denies an open, and holds none
for over three seconds.

It guards the databases in or below each DIR, or else all on this host, including
those in containers and those that start later. Run it as root. It changes no
file, and runs until it is stopped.
)";

// Any user can feign databases, and each costs a thread.
constexpr size_t kMaxGuardedDatabases = 1024;

// The databases that are being guarded.
class Roster {
 public:
  explicit Roster(Words roots) : roots_(std::move(roots)) {}

  void Search() {
    for (auto& [key, entry] : entries_) entry.is_open = false;
    for (const OpenDatabase& database : FindOpenDatabases()) Enter(database);
    // A search can miss a WAL that is being switched, so look once more.
    for (auto& [key, entry] : entries_) {
      if (entry.is_open) continue;
      for (const OpenDatabase& database : FindOpenDatabases(key.first)) {
        entry.is_open = entry.is_open || database.path == key.second;
      }
    }
    for (auto at = entries_.begin(); at != entries_.end();) {
      Entry& entry = at->second;
      if (!entry.is_open) entry.keeper->Retire();
      Report(&entry);
      const bool has_gone = !entry.is_open && HasEnded(entry);
      at = has_gone ? entries_.erase(at) : std::next(at);
    }
    gate_->Wake();
  }

  // Prints what has changed. Returns whether each is guarded or will not be.
  bool Report() {
    bool is_settled = true;
    for (auto& [key, entry] : entries_) {
      Report(&entry);
      is_settled = is_settled && (entry.is_guarded || HasEnded(entry));
    }
    return is_settled;
  }

 private:
  struct Entry {
    std::shared_ptr<Keeper> keeper;
    bool is_open = false;
    bool is_guarded = false;
    std::string refusal;  // Each search tries again, but it is printed once.
  };

  static bool HasEnded(const Entry& entry) {
    return entry.keeper->phase() == Keeper::Phase::kEnded;
  }

  void Enter(const OpenDatabase& database) {
    const std::pair key(database.pid, database.path);
    if (entries_.size() >= kMaxGuardedDatabases && entries_.count(key) == 0) {
      if (!std::exchange(was_full_, true)) {
        PrintNotice("there are too many databases to guard them all; " +
                    database.path + " is the first that is left out");
      }
      return;
    }
    Entry& entry = entries_[key];
    entry.is_open = true;
    if (entry.keeper) {
      if (!HasEnded(entry)) return;
      Report(&entry);
    }
    entry.keeper =
        Keeper::Start(database, roots_, [gate = gate_] { gate->Wake(); });
    gate_->Add(entry.keeper);
  }

  static void Report(Entry* entry) {
    const bool is_guarded = entry->keeper->Look([](const Keeper::View& view) {
      return view.is_guarded && view.phase != Keeper::Phase::kEnded;
    });
    if (std::exchange(entry->is_guarded, is_guarded) != is_guarded) {
      const OpenDatabase& database = entry->keeper->database();
      PrintNotice((is_guarded ? "guarding " : "no longer guarding ") +
                  database.path + " for process " +
                  std::to_string(database.pid));
    }
    const std::string problem = entry->keeper->TakeProblem();
    if (problem.empty() || problem == entry->refusal) return;
    PrintNotice(problem);
    entry->refusal = is_guarded ? "" : problem;
  }

  const Words roots_;
  const std::shared_ptr<Gate> gate_ = Gate::Start();
  std::map<std::pair<pid_t, std::string>, Entry> entries_;
  bool was_full_ = false;
};

void PrepareToGuard() {
  // The kernel undoes all that the guard has done.
  for (const int number : {SIGINT, SIGTERM}) {
    static_cast<void>(signal(number, [](int) { _exit(0); }));
  }
  // A suspended guard would hold everyone.
  for (const int number : {SIGPIPE, SIGTSTP, SIGTTIN, SIGTTOU}) {
    static_cast<void>(signal(number, SIG_IGN));
  }
  rlimit descriptors{};
  if (getrlimit(RLIMIT_NOFILE, &descriptors) != 0) return;
  descriptors.rlim_cur = descriptors.rlim_max;
  setrlimit(RLIMIT_NOFILE, &descriptors);
}

std::chrono::nanoseconds ThreadCpuTime() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) +
         std::chrono::nanoseconds(time.tv_nsec);
}

ExitCode GuardDatabases(const Words& operands, Words* /*lines*/,
                        Json* /*json*/) {
  Words roots;
  for (const std::string& path : operands) {
    struct stat status {};
    Check(stat(path.c_str(), &status) != 0 ? errno : 0, "guard", path);
    Check(S_ISDIR(status.st_mode) ? 0 : ENOTDIR, "guard", path);
    roots.push_back(core::Resolved(path));
  }
  // Its working directory must not be what blocks an umount.
  Check(chdir("/") != 0 ? errno : 0, "enter", "/");
  if (LinkTarget("/proc/self") != std::to_string(getpid())) {
    throw Failure(ExitCode::kFailed,
                  "the guard needs the /proc of its own PID namespace");
  }
  PrepareToGuard();
  Roster roster(std::move(roots));
  for (bool is_first = true;; is_first = false) {
    const std::chrono::nanoseconds before = ThreadCpuTime();
    roster.Search();
    // With very many descriptors on the host, 5% of a core at most.
    const auto rest = std::max<std::chrono::nanoseconds>(
        std::chrono::seconds(1), 20 * (ThreadCpuTime() - before));
    for (int tries = 0; !roster.Report() && tries < 50; ++tries) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    if (is_first) {
      PrintNotice("the guard is ready");
      NotifyServiceManager("READY=1");
    }
    std::this_thread::sleep_for(rest);
  }
}

}  // namespace

Command GuardCommand() {
  return {"guard",
          "[DIR...]",
          0,
          SIZE_MAX,
          "Keep the backups of busy databases whole",
          kGuardHelp,
          {},
          GuardDatabases};
}

}  // namespace prewal::tools

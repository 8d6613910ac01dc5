#include "tests/power_cut/writer.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <thread>
#include <vector>

#include "tests/power_cut/engine.h"
#include "tests/power_cut/system_call.h"
#include "tests/power_cut/time_warp.h"

namespace prewal::test {
namespace {

using Target = Workload::Target;

constexpr int kWriterThreads = 4;
// How far the writers may run past the cue before the campaign has taken it.
constexpr size_t kLeadWrites = 8;
// Likewise for an event, which so races with a few writes.
constexpr size_t kEventLeadWrites = 3;

// Enough for any move to be due, and too little for a WAL to count as idle.
constexpr uint64_t kPassedNanos = 1'500'000'000;

constexpr itimerspec kRunLimit = {{}, {120, 0}};
constexpr itimerspec kExitLimit = {{}, {2, 0}};

Ledger* shared = nullptr;
const std::string* database_directory = nullptr;
timer_t watchdog;
std::atomic<size_t> next_write;
std::atomic<int> busy_writers;
std::atomic<bool> is_exiting;
std::atomic<bool> is_destroying;

void Say(const std::string& line) {
  const std::string text = line + "\n";
  if (write(STDOUT_FILENO, text.data(), text.size()) < 0) _exit(1);
}

[[noreturn]] void AwaitTheEnd() {
  while (true) pause();
}

void AwaitDueAccident() {
  while (!shared->is_accident_due) usleep(100);
}

void Perform(Database* database, size_t index) {
  Write& write = shared->writes[index];
  write.began = ++shared->clock;
  const std::string error =
      database->Put(KeyOf(index), ValueOf(index, write), write.sync);
  // What a database says while another thread destroys it means nothing.
  if (is_destroying && index != shared->workload.farewell) return;
  if (!error.empty()) {
    Say(error);
    _exit(1);
  }
  write.acknowledged = ++shared->clock;
}

// A program's static state.
struct Application {
  ~Application() {
    if (!database) return;
    // Those that queue behind an interrupted writer never finish.
    for (int attempt = 0; attempt < 10 && busy_writers > 0; ++attempt) {
      usleep(500);
    }
    is_destroying = true;
    if (shared->workload.writes_farewell) {
      Perform(database.get(), shared->workload.farewell);
    }
  }

  std::unique_ptr<Database> database;
} global_application;

void OnTermination(int) {
  if (shared->workload.accident == Accident::kImmediateExit) _exit(0);
  is_exiting = true;
  timer_settime(watchdog, 0, &kExitLimit, nullptr);
  exit(0);
}

timer_t StartTimer(int signal_number, pid_t thread, const itimerspec& delay) {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = signal_number;
  event._sigev_un._tid = thread;
  timer_t timer{};
  Must(timer_create(CLOCK_MONOTONIC, &event, &timer), "timer_create");
  Must(timer_settime(timer, 0, &delay, nullptr), "timer_settime");
  return timer;
}

// Another process could not aim a signal this well on a busy machine.
void AwaitAccidentAndAimSignal() {
  AwaitDueAccident();
  const Workload& workload = shared->workload;
  if (IsOfTheDisk(workload.accident)) return;
  StartTimer(workload.accident == Accident::kKill ? SIGKILL : SIGTERM,
             workload.target == Target::kIdleThread ? getpid() : gettid(),
             {{}, {0, workload.signal_delay_nanos}});
}

void AwaitEvents(size_t count) {
  while (shared->finished_events < count && !is_exiting) usleep(100);
}

void AwaitWritesBefore(size_t end) {
  for (size_t index = shared->workload.first; index < end; ++index) {
    while (__atomic_load_n(&shared->writes[index].acknowledged,
                           __ATOMIC_RELAXED) == 0) {
      usleep(100);
    }
  }
}

// Errors are left to the next write.
void Play(Database* database, Event::Kind kind) {
  if (kind == Event::Kind::kPassTime) return PassTime(kPassedNanos);
  if (kind == Event::Kind::kSyncDirectory) {
    const int fd = open(database_directory->c_str(), O_RDONLY | O_CLOEXEC);
    fsync(fd);
    close(fd);
  } else if (kind == Event::Kind::kCheckpoint) {
    shared->spare.NoteCheckpoint();
    const uint32_t began = ++shared->clock;
    if (database->Checkpoint(CheckpointOf(*database_directory))) {
      shared->checkpoint_began = began;
    }
  } else {
    if (shared->workload.is_succession) shared->spare.NoteSwitch();
    ++busy_writers;
    if (!is_exiting) database->SwitchWal();
    --busy_writers;
  }
}

void PlayEvents(Database* database, size_t index) {
  const Workload& workload = shared->workload;
  for (size_t i = 0; i < Workload::kMaxEvents; ++i) {
    const Event& event = workload.events[i];
    if (index < event.cue) return;
    if (index > event.cue + (event.is_alone ? 0 : kEventLeadWrites)) {
      AwaitEvents(i + 1);
    }
    if (index != event.cue) continue;
    AwaitEvents(i);
    if (event.is_alone) {
      AwaitWritesBefore(index);
      if (index == workload.accident_cue) AwaitDueAccident();
    }
    if (event.IsOutsiders()) {
      if (workload.is_succession) shared->spare.NoteReader();
      Say(kOutsiderCue);
      if (event.is_alone) AwaitEvents(i + 1);
      continue;
    }
    if (index == workload.accident_cue && workload.delays_trim) {
      DelayBackground();
    }
    if (!event.is_alone) ++shared->finished_events;
    Play(database, event.kind);
    if (event.is_alone) ++shared->finished_events;
  }
}

// An accident that is aimed at an event must not strike the one before it.
void CueAccident(size_t index) {
  for (const Event& event : shared->workload.events) {
    if (event.cue == index && event.is_alone) AwaitWritesBefore(index);
  }
  Say(kAccidentCue);
}

void TakeWrites(Database* database, size_t end) {
  const Workload& workload = shared->workload;
  const size_t cue = workload.is_struck_while_opening ? workload.farewell
                                                      : workload.accident_cue;
  bool has_aimed = false;
  for (size_t index = 0; !is_exiting && (index = next_write++) < end;) {
    if (index == cue) CueAccident(index);
    PlayEvents(database, index);
    if (index == cue + kLeadWrites) {
      AwaitAccidentAndAimSignal();
      has_aimed = true;
    } else if (index > cue + kLeadWrites) {
      if (workload.target == Target::kLoneWriter && !has_aimed) break;
      AwaitDueAccident();
    }
    ++busy_writers;
    if (!is_exiting) Perform(database, index);
    --busy_writers;
  }
  if (!IsOfTheDisk(workload.accident)) AwaitTheEnd();
}

void WriteInThreads(Database* database, size_t first, size_t end) {
  next_write = first;
  std::vector<std::thread> threads(kWriterThreads);
  for (std::thread& thread : threads) {
    thread = std::thread(TakeWrites, database, end);
  }
  for (std::thread& thread : threads) thread.join();
}

// Returns in a child. The parent keeps the database open, and ends with it.
void GoOnInChild() {
  const pid_t child = Must(fork(), "fork");
  if (child == 0) {
    watchdog = StartTimer(SIGKILL, getpid(), kRunLimit);
    return;
  }
  int status = 0;
  Must(waitpid(child, &status, 0), "waitpid");
  _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

}  // namespace

void WriteUntilAccident(Ledger* ledger, const std::string& directory,
                        bool has_plugin) {
  shared = ledger;
  database_directory = &directory;
  const Workload& workload = ledger->workload;
  watchdog = StartTimer(SIGKILL, getpid(), kRunLimit);
  static_cast<void>(signal(SIGTERM, OnTermination));

  if (workload.is_struck_while_opening) {
    Say(kAccidentCue);
    AwaitAccidentAndAimSignal();
  }
  auto database = Database::Open(directory, workload, has_plugin);
  static Application local_application;
  Application& application =
      workload.is_destroyed_last ? global_application : local_application;
  application.database = std::move(database);

  WriteInThreads(application.database.get(), workload.first,
                 std::min(workload.fork_cue, workload.farewell));
  if (workload.fork_cue != SIZE_MAX) {
    GoOnInChild();
    WriteInThreads(application.database.get(), workload.fork_cue,
                   workload.farewell);
  }
  AwaitDueAccident();
  if (workload.closes) application.database.reset();
  _exit(0);
}

}  // namespace prewal::test

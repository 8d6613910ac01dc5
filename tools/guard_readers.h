#ifndef PREWAL_TOOLS_GUARD_READERS_H_
#define PREWAL_TOOLS_GUARD_READERS_H_

#include <sys/types.h>

#include <chrono>
#include <map>
#include <string>

namespace prewal::tools {

using GuardTime = std::chrono::steady_clock::time_point;

// Who is reading one WAL directory. Nobody announces the end of a backup, so it
// is inferred from what a process has opened and what it still has open. Looks
// only at /proc.
class Readers {
 public:
  // For opens whose process is not known. Not an id that the kernel reports.
  static constexpr pid_t kUnknown = -1;

  // Whether opening this file in the directory says nothing of a backup.
  static bool IsInfoLog(const std::string& name);

  // `pid` has opened the file `name`, or if that is empty is about to open the
  // directory. `directory` is how its descriptors show that; the last such name
  // is kept.
  void NoteOpen(pid_t pid, const std::string& directory,
                const std::string& name, GuardTime now);

  void Forget(pid_t pid) { readers_.erase(pid); }

  // Forgets those who are done, and returns whether any is left.
  bool AnyLeft(GuardTime now);

 private:
  struct Reader {
    std::string directory;
    GuardTime last_open;
    GuardTime last_seen;  // With something open in the directory.
    GuardTime next_look;
    bool reads_data = false;  // It has opened a table or a WAL.
    // Open before its last listing began, as a monitor may keep the directory.
    std::map<std::string, std::string> kept;
  };

  static bool IsDone(pid_t pid, GuardTime now, Reader* reader);

  std::map<pid_t, Reader> readers_;
};

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_GUARD_READERS_H_

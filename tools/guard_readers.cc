#include "tools/guard_readers.h"

#include <algorithm>
#include <iterator>
#include <vector>

#include "env/core/os/io.h"
#include "tools/open_databases.h"

namespace prewal::tools {
namespace {

// How long a reader may have nothing open. The first is all that a listing
// costs: 5% of the time if one comes every 15 seconds.
constexpr std::chrono::milliseconds kListerGrace(750);
constexpr std::chrono::milliseconds kCopierGrace(5000);

// How long it may merely keep something open, as a watcher does for ever.
constexpr std::chrono::minutes kListerStall(1);
constexpr std::chrono::minutes kCopierStall(10);

constexpr std::chrono::milliseconds kLookInterval(250);

// Any more are counted as one unknown reader.
constexpr size_t kMaxReaders = 256;

bool IsDataFile(const std::string& name) {
  return !name.empty() && name[0] >= '0' && name[0] <= '9';
}

// What `pid` has open in `directory`, by descriptor. Its own name is empty.
std::map<std::string, std::string> OpenNamesIn(pid_t pid,
                                               const std::string& directory) {
  const std::string descriptors = "/proc/" + std::to_string(pid) + "/fd/";
  const std::string inside = directory + "/";
  std::vector<std::string> numbers;
  static_cast<void>(core::ListDirectory(descriptors, &numbers));
  std::map<std::string, std::string> names;
  for (const std::string& number : numbers) {
    const std::string target = LinkTarget(descriptors + number) + "/";
    if (target.rfind(inside, 0) == 0)
      names[number] = target.substr(inside.size());
  }
  return names;
}

}  // namespace

bool Readers::IsInfoLog(const std::string& name) {
  return name.rfind("LOG", 0) == 0;
}

void Readers::NoteOpen(pid_t pid, const std::string& directory,
                       const std::string& name, GuardTime now) {
  if (readers_.size() >= kMaxReaders && readers_.count(pid) == 0) {
    pid = kUnknown;
  }
  Reader& reader = readers_[pid];
  if (name.empty() || reader.directory.empty()) reader.directory = directory;
  reader.last_open = reader.last_seen = now;
  reader.next_look = now + kLookInterval;
  reader.reads_data = reader.reads_data || IsDataFile(name);
  if (!name.empty()) return;
  reader.kept.clear();
  if (!reader.reads_data) reader.kept = OpenNamesIn(pid, directory);
}

bool Readers::IsDone(pid_t pid, GuardTime now, Reader* reader) {
  if (now < reader->next_look) return false;
  reader->next_look = std::max(reader->next_look + kLookInterval, now);
  const bool has_ended =
      pid > 0 && LinkTarget("/proc/" + std::to_string(pid) + "/exe").empty();
  if (now - reader->last_open <
      (reader->reads_data ? kCopierStall : kListerStall)) {
    for (const auto& [number, name] : OpenNamesIn(pid, reader->directory)) {
      const bool was_kept =
          name.empty() && !reader->reads_data && reader->kept.count(number) > 0;
      if (was_kept || IsInfoLog(name)) continue;
      reader->last_seen = now;
      reader->reads_data = reader->reads_data || IsDataFile(name);
    }
  }
  // After its end, a script may start the next copier.
  return now - reader->last_seen >=
         (reader->reads_data && !has_ended ? kCopierGrace : kListerGrace);
}

bool Readers::AnyLeft(GuardTime now) {
  for (auto entry = readers_.begin(); entry != readers_.end();) {
    entry = IsDone(entry->first, now, &entry->second) ? readers_.erase(entry)
                                                      : std::next(entry);
  }
  return !readers_.empty();
}

}  // namespace prewal::tools

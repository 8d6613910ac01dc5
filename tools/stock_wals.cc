#include "tools/stock_wals.h"

#include <fcntl.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <thread>

#include "env/core/format/log_format.h"
#include "env/core/format/log_scan.h"
#include "tools/failure.h"
#include "tools/in_use.h"
#include "tools/open_databases.h"

namespace prewal::tools {
namespace {

// A writer without a lease looks for signs twice a second.
constexpr std::chrono::seconds kUnleasedWriterWait(5);

// A stock file cannot end in a blank block: each block starts with a header.
bool EndsInPadding(int fd, const std::string& path) {
  struct stat status {};
  Check(core::StatOf(fd, &status), "examine", path);
  if (!core::MayBeMarked(status.st_size)) return false;
  std::string block(core::kBlockBytes, '\0');
  size_t read_bytes = 0;
  Check(core::ReadAt(fd, status.st_size - block.size(), block.size(),
                     block.data(), &read_bytes),
        "read", path);
  return read_bytes == block.size() &&
         block.find_first_not_of('\0') == std::string::npos;
}

// Such an engine preallocates its own WAL. prewal pads none that is mapped.
bool IsWrittenThroughAMapping(int fd, const std::string& name) {
  struct stat status {};
  if (core::StatOf(fd, &status) != 0) return false;
  const std::string inode = " " + std::to_string(status.st_ino) + " ";
  for (const OpenDatabase& database : FindOpenDatabases()) {
    std::ifstream maps("/proc/" + std::to_string(database.pid) + "/maps");
    for (std::string line; std::getline(maps, line);) {
      const auto has = [&](const std::string& part) {
        return line.find(part) != std::string::npos;
      };
      if (has(" rw-s ") && has(inode) && has("/" + name)) return true;
    }
  }
  return false;
}

}  // namespace

std::string DescriptorPath(int fd) {
  return "/proc/self/fd/" + std::to_string(fd);
}

std::vector<std::string> WalNamesIn(int directory_fd,
                                    const std::string& shown) {
  std::vector<std::string> names;
  Check(core::ListDirectory(DescriptorPath(directory_fd), &names), "list",
        shown);
  names.erase(std::remove_if(names.begin(), names.end(),
                             [](auto& name) { return !core::WalNumber(name); }),
              names.end());
  std::sort(names.begin(), names.end(), [](auto& left, auto& right) {
    return core::WalNumber(left) < core::WalNumber(right);
  });
  return names;
}

core::ScopedFd PinFile(int directory_fd, const std::string& name,
                       const std::string& shown) {
  core::ScopedFd pin(
      openat(directory_fd, name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  const core::Errno error = pin.get() < 0 ? errno : 0;
  if (error != ENOENT) Check(error, "examine", shown + "/" + name);
  struct stat status {};
  const bool is_regular =
      core::StatOf(pin.get(), &status) == 0 && S_ISREG(status.st_mode);
  return core::ScopedFd(is_regular ? pin.Release() : -1);
}

std::vector<std::string> MakeWalsStock(int directory_fd,
                                       const std::string& shown) {
  const std::string prefix = shown + "/";
  std::vector<std::string> leftovers;
  const auto deadline = std::chrono::steady_clock::now() + kUnleasedWriterWait;
  for (const std::string& name : WalNamesIn(directory_fd, shown)) {
    const std::string path = prefix + name;
    const core::ScopedFd pin = PinFile(directory_fd, name, shown);
    if (pin.get() < 0) continue;
    // Whatever its size: its writer may hold the lease and be about to pad it.
    core::ScopedFd wal;
    Check(wal.Open(DescriptorPath(pin.get()), O_RDONLY), "open", path);
    if (!EndsInPadding(wal.get(), path) ||
        IsWrittenThroughAMapping(wal.get(), name))
      continue;
    while (EndsInPadding(wal.get(), path)) {
      if (FindWriters(wal.get()) == Writers::kNone) {
        if (EndsInPadding(wal.get(), path)) leftovers.push_back(path);
        break;
      }
      if (std::chrono::steady_clock::now() >= deadline) {
        throw Failure(ExitCode::kFailed,
                      "the writer of " + path +
                          " has not removed its padding; it may be stopped");
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
  return leftovers;
}

}  // namespace prewal::tools

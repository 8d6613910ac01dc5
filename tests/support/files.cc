#include "tests/support/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "env/core/crashed/leftover.h"
#include "env/core/live/live_table.h"

namespace prewal::test {

namespace fs = std::filesystem;

namespace {

struct stat StatusOf(const std::string& path) {
  struct stat status {};
  if (fstatat(AT_FDCWD, path.c_str(), &status, 0) != 0) {
    throw std::runtime_error("cannot stat " + path);
  }
  return status;
}

}  // namespace

ScratchDir::ScratchDir(Medium medium) {
  const char* parent = std::getenv("PREWAL_TEST_DIR");
  if (medium == Medium::kMemoryIfPossible && access("/dev/shm", W_OK) == 0) {
    std::error_code error;
    // A container's is often tiny.
    const uint64_t free_bytes = fs::space("/dev/shm", error).available;
    if (!error && free_bytes > core::kGiB) parent = "/dev/shm";
  }
  path_ = fs::canonical(parent != nullptr ? parent : ".") / "scratch.XXXXXX";
  if (mkdtemp(path_.data()) == nullptr) {
    throw std::runtime_error("cannot create " + path_);
  }
}

ScratchDir::~ScratchDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string ScratchDir::operator/(std::string_view name) const {
  return fs::path(path_) / name;
}

std::string ReadFile(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

void WriteFile(const std::string& path, std::string_view bytes) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << bytes << std::flush)) {
    throw std::runtime_error("cannot write " + path);
  }
}

uint64_t FileSize(const std::string& path) { return StatusOf(path).st_size; }

uint64_t InodeOf(const std::string& path) { return StatusOf(path).st_ino; }

bool HasPaddedSize(const std::string& path) {
  return core::MayBeMarked(FileSize(path));
}

bool IsPreloaded() {
  const char* libraries = std::getenv("LD_PRELOAD");
  return libraries != nullptr && strstr(libraries, "prewal_preload") != nullptr;
}

OpenFiles OpenFilesAt(const std::string& prefix) {
  OpenFiles files;
  for (const fs::path& link : fs::directory_iterator("/proc/self/fd")) {
    std::error_code is_closed;
    const std::string target = fs::read_symlink(link, is_closed);
    if (target.rfind(prefix, 0) == 0) {
      files[std::stoi(link.filename())] = target;
    }
  }
  return files;
}

std::vector<std::string> WalsIn(const std::string& directory) {
  std::vector<std::string> paths;
  if (core::ListWals(directory, &paths) != 0) {
    throw std::runtime_error("cannot list " + directory);
  }
  return paths;
}

std::string PeekFile(const std::string& path) {
  struct stat status {};
  const auto wal = stat(path.c_str(), &status) == 0
                       ? core::FindLive(core::IdOf(status))
                       : nullptr;
  if (!wal) return ReadFile(path);
  std::string bytes(status.st_size, '\0');
  const ssize_t count =
      pread(wal->descriptor().number(), bytes.data(), bytes.size(), 0);
  if (count < 0) throw std::runtime_error("cannot peek at " + path);
  bytes.resize(count);
  return bytes;
}

void SnapshotDirectory(const std::string& from, const std::string& to) {
  fs::remove_all(to);
  fs::create_directories(to);
  for (const auto& entry : fs::directory_iterator(from)) {
    const fs::path name = entry.path().filename();
    // Closing any descriptor of LOCK would release the database's lock.
    if (entry.is_regular_file() && name != "LOCK") {
      WriteFile(to / name, PeekFile(entry.path()));
    }
  }
}

}  // namespace prewal::test

#include "tools/executable.h"

#include <elf.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

#include "tools/failure.h"

namespace prewal::tools {
namespace {

constexpr int kMaxInterpreters = 4;  // As in the kernel.

bool IsExecutableFile(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         access(path.c_str(), X_OK) == 0;
}

// Such a program runs in the dynamic linker's secure mode.
std::string GainedPrivilege(const std::string& path) {
  struct stat status {};
  struct statvfs volume {};
  if (stat(path.c_str(), &status) != 0 || statvfs(path.c_str(), &volume) != 0 ||
      (volume.f_flag & ST_NOSUID) != 0) {
    return "";
  }
  if ((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) {
    return "is setuid";
  }
  if ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid()) {
    return "is setgid";
  }
  const bool has_capabilities =
      getxattr(path.c_str(), "security.capability", nullptr, 0) > 0;
  return has_capabilities && getuid() != 0 ? "has file capabilities" : "";
}

template <typename Struct>
bool ReadStruct(std::istream& file, uint64_t offset, Struct* result) {
  file.clear();
  file.seekg(static_cast<std::streamoff>(offset));
  return file.read(reinterpret_cast<char*>(result), sizeof *result).good();
}

std::string ElfObstacle(std::istream& file) {
  Elf64_Ehdr header{};
  if (!ReadStruct(file, 0, &header) ||
      std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    return "";
  }
  if (header.e_ident[EI_CLASS] != ELFCLASS64) return "is a 32-bit program";
  for (uint64_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment{};
    if (ReadStruct(file, header.e_phoff + i * header.e_phentsize, &segment) &&
        segment.p_type == PT_INTERP) {
      return "";
    }
  }
  return "is linked fully statically";
}

}  // namespace

std::string FindExecutable(const std::string& command) {
  if (command.find('/') != std::string::npos) {
    Check(access(command.c_str(), X_OK) != 0 ? errno : 0, "run", command);
    Check(IsExecutableFile(command) ? 0 : EISDIR, "run", command);
    return command;
  }
  const char* search_path = std::getenv("PATH");
  std::istringstream directories(search_path != nullptr ? search_path
                                                        : "/bin:/usr/bin");
  for (std::string path; std::getline(directories, path, ':');) {
    path.append(path.empty() ? "./" : "/").append(command);
    if (IsExecutableFile(path)) return path;
  }
  throw Failure(ExitCode::kFailed, "cannot run " + command + ": not in PATH");
}

std::string ObstacleToPreloading(const std::string& path) {
  std::string program = path;
  for (int i = 0; i <= kMaxInterpreters; ++i) {
    std::ifstream file(program, std::ios::binary);
    if (file.get() == '#' && file.get() == '!') {
      file >> program;
      continue;
    }
    std::string obstacle = GainedPrivilege(program);
    if (obstacle.empty()) obstacle = ElfObstacle(file);
    return obstacle.empty() ? "" : program.append(" ").append(obstacle);
  }
  return "";
}

}  // namespace prewal::tools

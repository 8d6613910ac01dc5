#include "tools/common/executable.h"

#include <elf.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <climits>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>

#include "prewal/version.h"
#include "tools/common/failure.h"

namespace prewal::tools {
namespace {

constexpr int kMaxInterpreters = 4;  // As in the kernel.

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

struct Elf {
  Elf64_Ehdr header{};
  std::string loader;  // Empty if it is linked fully statically.
};

// Nothing for another kind of file, or one that we may only execute.
std::optional<Elf> ReadElf(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  Elf elf;
  const Elf64_Ehdr& header = elf.header;
  if (!ReadStruct(file, 0, &elf.header) ||
      std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    return std::nullopt;
  }
  for (uint64_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment{};
    if (ReadStruct(file, header.e_phoff + i * header.e_phentsize, &segment) &&
        segment.p_type == PT_INTERP) {
      char loader[PATH_MAX] = {};
      file.seekg(static_cast<std::streamoff>(segment.p_offset));
      file.get(loader, sizeof loader, '\0');
      elf.loader = loader;
    }
  }
  return elf;
}

std::string ElfObstacle(const std::string& path) {
  const std::optional<Elf> elf = ReadElf(path);
  if (!elf) return "";
  if (elf->header.e_ident[EI_CLASS] != ELFCLASS64) return "is a 32-bit program";
  return elf->loader.empty() ? "is linked fully statically" : "";
}

// What the kernel starts for `path`: the file itself, or a script's
// interpreter.
std::string Started(std::string path) {
  for (int i = 0; i < kMaxInterpreters; ++i) {
    std::ifstream file(path, std::ios::binary);
    if (file.get() != '#' || file.get() != '!') break;
    file >> path;
  }
  return path;
}

// As in the names of the tarballs.
std::string Platform(int machine, bool is_musl) {
  const std::string processor = machine == EM_X86_64 ? "x86_64"
                                : machine == EM_AARCH64
                                    ? "aarch64"
                                    : "ELF machine " + std::to_string(machine);
  return processor + (is_musl ? "-musl" : "-glibc");
}

#ifdef __GLIBC__
constexpr bool kIsBuiltForMusl = false;
#else
constexpr bool kIsBuiltForMusl = true;
#endif

}  // namespace

std::string FindLibrary(const std::string& name) {
  namespace fs = std::filesystem;
  const fs::path here = fs::read_symlink("/proc/self/exe").parent_path();
  for (const fs::path& directory : {here, here / PREWAL_LIBDIR_FROM_BINDIR}) {
    if (fs::exists(directory / name)) return fs::canonical(directory / name);
  }
  throw Failure(ExitCode::kFailed,
                "cannot find " + name + " near " + here.string());
}

std::string ObstacleToPreloading(const std::string& path) {
  const std::string program = Started(path);
  std::string obstacle = GainedPrivilege(program);
  if (obstacle.empty()) obstacle = ElfObstacle(program);
  return obstacle.empty() ? "" : program + " " + obstacle;
}

std::string PlatformMismatch(const std::string& path,
                             const std::string& library) {
  const std::string program = Started(path);
  const std::optional<Elf> theirs = ReadElf(program);
  const std::optional<Elf> ours = ReadElf(library);
  if (!theirs || !ours) return "";
  const std::string needed =
      Platform(theirs->header.e_machine,
               theirs->loader.find("ld-musl-") != std::string::npos);
  const std::string built = Platform(ours->header.e_machine, kIsBuiltForMusl);
  if (needed == built) return "";
  const bool has_tarball = needed == "x86_64-glibc" ||
                           needed == "x86_64-musl" || needed == "aarch64-glibc";
  return program + " is for " + needed + ", but " + library + " is for " +
         built + "; " +
         (has_tarball
              ? "use lib/libprewal_preload.so from prewal-" PREWAL_VERSION "-" +
                    needed + ".tar.gz"
              : "build prewal from source on that system");
}

}  // namespace prewal::tools

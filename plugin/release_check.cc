// RocksDB has no stable ABI. In a process with another release, going on would
// corrupt memory, and merely not registering would leave a padded WAL to an
// engine that was promised prewal.
//
// Part of this runs while the loader relocates, when a sanitizer's or a
// preload's version of a C library function would crash. So it calls none but
// syscall, and is compiled with -fno-builtin and without sanitizers.

#include "plugin/release_check.h"

#include <link.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "rocksdb/version.h"

#define PREWAL_TEXT(number) #number
#define PREWAL_RELEASE(major, minor) PREWAL_TEXT(major) "." PREWAL_TEXT(minor)

namespace prewal {
namespace {

constexpr char kRelease[] = PREWAL_RELEASE(ROCKSDB_MAJOR, ROCKSDB_MINOR);

void Say(const char* text) {
  size_t bytes = 0;
  while (text[bytes] != '\0') ++bytes;
  syscall(SYS_write, STDERR_FILENO, text, bytes);
}

void Refuse(const char* other_release) {
  Say("prewal: libprewal.so was built for RocksDB ");
  Say(kRelease);
  Say(", but this process has RocksDB ");
  Say(other_release);
  Say("; rebuild it for that release, or use libprewal_preload.so\n");
  syscall(SYS_exit_group, 2);
}

// The rest of `text`; null if it does not start with `prefix`.
const char* After(const char* prefix, const char* text) {
  for (; *prefix != '\0'; ++prefix, ++text) {
    if (*prefix != *text) return nullptr;
  }
  return text;
}

// The version in the path of a RocksDB library; null for any other.
const char* VersionIn(const char* path) {
  for (; *path != '\0'; ++path) {
    if (const char* version = After("librocksdb.so.", path)) return version;
  }
  return nullptr;
}

void Nothing() {}

// We bring our release into the process. Beside another, its initialisers call
// the other's functions and can crash before our constructor has run. Only the
// resolver of an indirect function runs earlier.
extern "C" auto* PrewalRefuseTwoRocksDbs() {
  const char* first = nullptr;
  for (const link_map* library = _r_debug.r_map; library != nullptr;
       library = library->l_next) {
    const char* version = VersionIn(library->l_name);
    if (version == nullptr) continue;
    if (first == nullptr) first = version;
    if (After(first, version) != nullptr && After(version, first) != nullptr) {
      continue;
    }
    // Ours is named by its release, or by the first number of that.
    Refuse(After(first, kRelease) != nullptr ? version : first);
  }
  return Nothing;
}
__attribute__((ifunc("PrewalRefuseTwoRocksDbs"))) void Resolved();
__attribute__((used)) void (*const kResolveAtLoad)() = Resolved;

}  // namespace

void RequireOwnRelease() {
  const std::string release = ROCKSDB_NAMESPACE::GetRocksVersionAsString(false);
  if (release != kRelease) Refuse(release.c_str());
}

}  // namespace prewal

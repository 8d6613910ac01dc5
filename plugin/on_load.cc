// Only in libprewal.so: loading it is all that a host has to do.

#include <link.h>
#include <unistd.h>

#include <cstring>
#include <initializer_list>

#include "prewal/rocksdb.h"
#include "rocksdb/version.h"

#define PREWAL_TEXT(number) #number
#define PREWAL_RELEASE(major, minor) PREWAL_TEXT(major) "." PREWAL_TEXT(minor)

namespace prewal {
namespace {

constexpr char kRelease[] = PREWAL_RELEASE(ROCKSDB_MAJOR, ROCKSDB_MINOR);

// RocksDB has no stable ABI. Going on would corrupt memory, and merely not
// registering would leave a padded WAL to an engine that was promised prewal.
[[noreturn]] void Refuse(const char* other) {
  for (const char* part :
       {"prewal: libprewal.so was built for RocksDB ", +kRelease,
        ", but this process has RocksDB ", other,
        "; rebuild it for that release, or use libprewal_preload.so\n"}) {
    if (write(STDERR_FILENO, part, strlen(part)) < 0) break;
  }
  _exit(2);
}

__attribute__((constructor)) void RegisterOnLoad() {
  const std::string release = ROCKSDB_NAMESPACE::GetRocksVersionAsString(false);
  if (release != kRelease) Refuse(release.c_str());
  Register();
}

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

int CheckLibrary(dl_phdr_info* library, size_t /*size*/, void* first_version) {
  constexpr char kPrefix[] = "librocksdb.so.";
  const char* name = strstr(library->dlpi_name, kPrefix);
  if (name == nullptr) return 0;
  const char*& first = *static_cast<const char**>(first_version);
  const char* version = name + strlen(kPrefix);
  if (first == nullptr) first = version;
  if (strcmp(first, version) == 0) return 0;
  // Ours is named by its release, or by the first number of that.
  Refuse(strncmp(first, kRelease, strlen(first)) == 0 ? version : first);
}

void Nothing() {}

// We bring our release into the process. Beside another, its initialisers call
// the other's functions and can crash before our constructor has run. Only the
// resolver of an indirect function runs earlier, while the loader relocates.
extern "C" auto* PrewalRefuseTwoRocksDbs() {
  const char* first_version = nullptr;
  dl_iterate_phdr(CheckLibrary, &first_version);
  return Nothing;
}
__attribute__((ifunc("PrewalRefuseTwoRocksDbs"))) void Resolved();
__attribute__((used)) void (*const kResolveAtLoad)() = Resolved;

#endif

}  // namespace
}  // namespace prewal

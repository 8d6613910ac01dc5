// RocksDB has no stable ABI. In a process with another release, going on would
// corrupt memory, and merely not registering would leave a padded WAL to an
// engine that was promised prewal. Two copies of one release are no better:
// both would construct and destroy the first one's global objects.
//
// Part of this runs while the loader relocates, when a sanitizer's or a
// preload's version of a C library function would crash. So it calls none but
// syscall, and is compiled with -fno-builtin and without sanitizers.

#include "plugin/release_check.h"

#include <link.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

#include "prewal/export.h"
#include "rocksdb/env.h"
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

bool Equal(const char* a, const char* b) {
  const char* rest = After(a, b);
  return rest != nullptr && *rest == '\0';
}

// What follows `part` in `text`; null if it is not there.
const char* Behind(const char* part, const char* text) {
  for (; *text != '\0'; ++text) {
    if (const char* rest = After(part, text)) return rest;
  }
  return nullptr;
}

bool IsSharedRocksDb(const link_map& object) {
  return Behind("librocksdb.so", object.l_name) != nullptr;
}

void RefuseTwoReleases() {
  const char* first = nullptr;
  for (const link_map* library = _r_debug.r_map; library != nullptr;
       library = library->l_next) {
    const char* version = Behind("librocksdb.so.", library->l_name);
    if (version == nullptr) continue;
    if (first == nullptr) first = version;
    if (Equal(first, version)) continue;
    // Ours is named by its release, or by the first number of that.
    Refuse(After(first, kRelease) != nullptr ? version : first);
  }
}

// An entry of the dynamic section; 0 if there is none.
uintptr_t DynamicValue(const link_map& object, ElfW(Sxword) tag) {
  for (const ElfW(Dyn)* entry = object.l_ld;
       entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

template <typename T>
const T* DynamicTable(const link_map& object, ElfW(Sxword) tag) {
  uintptr_t address = DynamicValue(object, tag);
  // The loader cannot relocate a read-only section, such as the vDSO's.
  if (address != 0 && address < object.l_addr) address += object.l_addr;
  return reinterpret_cast<const T*>(address);
}

// Where `object` itself defines and exports `name`; 0 if it does not.
uintptr_t DefinitionIn(const link_map& object, const char* name) {
  const auto* table = DynamicTable<uint32_t>(object, DT_GNU_HASH);
  if (table == nullptr || table[0] == 0) return 0;
  const uint32_t bucket_count = table[0];
  const uint32_t first_hashed = table[1];
  const uint32_t* buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / 4);
  const uint32_t* chains = buckets + bucket_count;
  const auto* symbols = DynamicTable<ElfW(Sym)>(object, DT_SYMTAB);
  const auto* names = DynamicTable<char>(object, DT_STRTAB);

  uint32_t hash = 5381;
  for (const char* c = name; *c != '\0'; ++c) hash = hash * 33 + *c;
  for (uint32_t i = buckets[hash % bucket_count]; i != 0; ++i) {
    if (symbols[i].st_shndx != SHN_UNDEF &&
        Equal(name, names + symbols[i].st_name)) {
      return object.l_addr + symbols[i].st_value;
    }
    if ((chains[i - first_hashed] & 1) != 0) break;  // The bucket's last.
  }
  return 0;
}

// Every release has this function, so it stands for a copy of RocksDB.
constexpr char kEnvDefault[] = "_ZN7rocksdb3Env7DefaultEv";

// The object whose copy we call. It is unknown, and null, if a program that is
// not position-independent has taken the function's address.
const link_map* BoundCopy() {
  const auto bound =
      reinterpret_cast<uintptr_t>(&ROCKSDB_NAMESPACE::Env::Default);
  for (const link_map* object = _r_debug.r_map; object != nullptr;
       object = object->l_next) {
    if (DefinitionIn(*object, kEnvDefault) == bound) return object;
  }
  return nullptr;
}

// A copy that exports nothing or binds to itself shares no objects with ours.
bool HasOverriddenCopy(const link_map& object) {
  if (DefinitionIn(object, kEnvDefault) == 0) return false;
  const link_map* bound = BoundCopy();
  return bound != nullptr && bound != &object &&
         (DynamicValue(object, DT_FLAGS) & DF_SYMBOLIC) == 0;
}

void RefuseStaticCopyIn(const link_map& object) {
  Say("prewal: libprewal.so needs the shared RocksDB, but ");
  Say(*object.l_name == '\0' ? "this program" : object.l_name);
  Say(" has a static one too; link RocksDB::rocksdb-shared (librocksdb.so) in "
      "place of RocksDB::rocksdb (librocksdb.a), or use libprewal_preload.so "
      "in place of libprewal.so\n");
  syscall(SYS_exit_group, 2);
}

// A copy that was opened privately before us is left alone.
void RefuseTwoCopies() {
  bool is_after_us = false;
  for (const link_map* object = _r_debug.r_map; object != nullptr;
       object = object->l_next) {
    is_after_us |= object->l_ld == _DYNAMIC;
    if ((is_after_us || IsSharedRocksDb(*object)) &&
        HasOverriddenCopy(*object)) {
      const link_map& bound = *BoundCopy();
      RefuseStaticCopyIn(IsSharedRocksDb(bound) ? *object : bound);
    }
  }
}

// An object's code lies between its start and its dynamic section.
const link_map* ObjectWithCodeAt(const void* code) {
  const auto address = reinterpret_cast<uintptr_t>(code);
  for (const link_map* object = _r_debug.r_map; object != nullptr;
       object = object->l_next) {
    if (object->l_addr <= address &&
        address < reinterpret_cast<uintptr_t>(object->l_ld)) {
      return object;
    }
  }
  return nullptr;
}

void Nothing() {}

// We bring our RocksDB into the process. Beside another, its initialisers call
// the other's functions and can crash before our constructor has run. Only the
// resolver of an indirect function runs earlier.
extern "C" auto* PrewalRefuseTwoRocksDbs() {
  RefuseTwoReleases();
  RefuseTwoCopies();
  return Nothing;
}
__attribute__((ifunc("PrewalRefuseTwoRocksDbs"))) void Resolved();
__attribute__((used)) void (*const kResolveAtLoad)() = Resolved;

}  // namespace

// A language's binding brings its RocksDB later, by dlopen. The C library's
// start-up code in each library calls this hook for profilers before any
// initialiser, if the library can see our symbols and so those of our RocksDB.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" PREWAL_EXPORT void __gmon_start__() {
  const link_map* caller = ObjectWithCodeAt(__builtin_return_address(0));
  if (caller == nullptr || !HasOverriddenCopy(*caller)) return;
  RefuseTwoReleases();
  RefuseStaticCopyIn(*caller);
}

void RequireOwnRelease() {
  const std::string release = ROCKSDB_NAMESPACE::GetRocksVersionAsString(false);
  if (release != kRelease) Refuse(release.c_str());
}

}  // namespace prewal

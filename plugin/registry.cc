#include "plugin/registry.h"

#include <algorithm>
#include <forward_list>
#include <mutex>

#include "env/core/os/process.h"
#include "env/core/policy/options.h"
#include "env/rocksdb/env.h"
#include "env/rocksdb/file_system.h"
#include "prewal/rocksdb.h"
#include "rocksdb/utilities/object_registry.h"

namespace prewal {
namespace {

// RocksDB accepts an id that it does not know, and runs without the plugin. So
// every likely spelling matches: any letter case, with options after the name.
rdb::ObjectLibrary::PatternEntry Pattern(const std::string& separator) {
  const std::string name = PrewalFileSystem::kClassName();
  rdb::ObjectLibrary::PatternEntry pattern(name);
  for (unsigned capitals = 1; capitals < 1U << name.size(); ++capitals) {
    std::string spelling = name;
    for (size_t i = 0; i < name.size(); ++i) {
      if ((capitals >> i & 1) != 0) spelling[i] -= 'a' - 'A';
    }
    pattern.AnotherName(spelling);
  }
  return pattern.AddSeparator(separator, /*at_least_one=*/false);
}

std::unique_ptr<rdb::FileSystem> FileSystemFromId(const std::string& id,
                                                  std::string* error) {
  const size_t name_end = id.find_first_of(":;");
  const size_t options_start = id.find_first_not_of(":/;", name_end);
  Options options;
  if (!core::ParseOptions(id.substr(std::min(options_start, id.size())),
                          &options, error)) {
    return nullptr;
  }
  return std::make_unique<PrewalFileSystem>(nullptr, options);
}

rdb::FileSystem* MakeFileSystem(const std::string& id,
                                std::unique_ptr<rdb::FileSystem>* guard,
                                std::string* error) {
  *guard = FileSystemFromId(id, error);
  return guard->get();
}

// "env=prewal" in an options string needs an Env that lives for ever.
rdb::Env* MakeEnv(const std::string& id, std::unique_ptr<rdb::Env>* /*guard*/,
                  std::string* error) {
  static auto* const envs = new std::forward_list<std::unique_ptr<rdb::Env>>;
  const std::shared_ptr<rdb::FileSystem> file_system =
      FileSystemFromId(id, error);
  if (!file_system) return nullptr;
  auto env = std::make_unique<PrewalEnv>(file_system);
  const std::lock_guard lock(core::table_mutex);
  return envs->emplace_front(std::move(env)).get();
}

}  // namespace

void AddFactories(rdb::ObjectLibrary& library) {
  for (const char* separator : {"://", ";"}) {
    library.AddFactory<rdb::FileSystem>(Pattern(separator), MakeFileSystem);
    library.AddFactory<rdb::Env>(Pattern(separator), MakeEnv);
  }
}

void Register() {
  static std::once_flag once;
  std::call_once(once, [] { AddFactories(*rdb::ObjectLibrary::Default()); });
}

}  // namespace prewal

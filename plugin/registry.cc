#include "plugin/registry.h"

#include <algorithm>
#include <forward_list>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "env/core/os/process.h"
#include "env/core/policy/options.h"
#include "env/core/policy/text.h"
#include "env/rocksdb/env.h"
#include "env/rocksdb/file_system.h"
#include "prewal/rocksdb.h"
#include "rocksdb/utilities/object_registry.h"

namespace prewal {
namespace {

using Pattern = rdb::ObjectLibrary::PatternEntry;
using Words = std::vector<std::string>;

// One of `starts`, then `next`, then anything.
Pattern StartingWith(const Words& starts, const std::string& next) {
  Pattern pattern(starts[0]);
  for (size_t i = 1; i < starts.size(); ++i) pattern.AnotherName(starts[i]);
  return pattern.AddSeparator(next, /*at_least_one=*/false);
}

// RocksDB accepts an id that it does not know, and runs without the plugin. It
// also takes a whole string for the id if that is not strictly name=value
// pairs. So a mistyped string must match too, to be understood or refused by
// name.
std::vector<Pattern> Patterns() {
  const Words names = {"prewal", "Prewal", "PreWal",
                       "preWAL", "PreWAL", "PREWAL"};
  Words starts = {"id=", "ID=", "Id=", "id ", "env=", " ", ";", "{", "'", "\""};
  for (const core::OptionSpec& spec : core::OptionSpecs()) {
    for (const char* next : {"=", " ="})
      starts.push_back(spec.name + std::string(next));
  }
  std::vector<Pattern> patterns;
  for (const char separator : std::string_view(";:,=? \t\r\n")) {
    patterns.push_back(StartingWith(names, {separator}));
  }
  for (const std::string& name : names) {
    // The second needs at least one character before the name.
    patterns.push_back(StartingWith(starts, name).SetOptional(false));
    patterns.push_back(StartingWith(starts, "")
                           .SetOptional(false)
                           .AddSeparator(name, /*at_least_one=*/false));
  }
  return patterns;
}

// `id` without braces around it or "prewal://" before it.
std::string_view OptionsIn(std::string_view id) {
  id = core::Trimmed(id);
  if (id.size() > 1 && id.front() == '{' && id.back() == '}') {
    id = id.substr(1, id.size() - 2);
  }
  const size_t name_end = id.find_first_of(":;");
  if (core::Normalized(id.substr(0, name_end)) ==
      PrewalFileSystem::kClassName()) {
    id.remove_prefix(
        std::min(id.size(), id.find_first_not_of(":/;", name_end)));
  }
  return id;
}

std::unique_ptr<rdb::FileSystem> FileSystemFromId(const std::string& id,
                                                  std::string* error) {
  Options options;
  if (core::ParseOptions(OptionsIn(id), &options, error)) {
    return std::make_unique<PrewalFileSystem>(nullptr, options);
  }
  // It is RocksDB that loads a target, and only from a string that it can read.
  if (error->find("unknown option 'target'") != std::string::npos) {
    *error =
        "prewal: 'target' needs the form id=prewal;name=value, with no empty "
        "item";
  }
  return nullptr;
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
  const core::MutexLock lock(&core::table_mutex);
  return envs->emplace_front(std::move(env)).get();
}

}  // namespace

void AddFactories(rdb::ObjectLibrary& library) {
  for (const Pattern& pattern : Patterns()) {
    library.AddFactory<rdb::FileSystem>(pattern, MakeFileSystem);
    library.AddFactory<rdb::Env>(pattern, MakeEnv);
  }
}

void Register() {
  static std::once_flag once;
  std::call_once(once, [] { AddFactories(*rdb::ObjectLibrary::Default()); });
}

}  // namespace prewal

// How a PrewalFileSystem is built and configured.

#include "env/core/policy/options.h"
#include "env/core/policy/text.h"
#include "env/rocksdb/file_system.h"
#include "rocksdb/convenience.h"
#include "rocksdb/utilities/options_type.h"

namespace prewal {
namespace {

using TypeInfoMap = std::unordered_map<std::string, rdb::OptionTypeInfo>;

// At offset 0, so each function gets the whole Options.
rdb::OptionTypeInfo TypeInfoOf(const core::OptionSpec& spec) {
  const auto format = [&spec](const void* options) {
    return spec.format(*static_cast<const Options*>(options));
  };
  rdb::OptionTypeInfo info(0, rdb::OptionType::kUnknown);
  info.SetParseFunc([&spec](const auto& /*config*/, const auto& /*name*/,
                            const std::string& value, void* options) {
    std::string error;
    return core::SetOption(spec.name, value, static_cast<Options*>(options),
                           &error)
               ? rdb::Status::OK()
               : rdb::Status::InvalidArgument(error);
  });
  info.SetSerializeFunc([format](const auto& /*config*/, const auto& /*name*/,
                                 const void* options, std::string* value) {
    *value = format(options);
    return rdb::Status::OK();
  });
  info.SetEqualsFunc(
      [format](const auto& /*config*/, const auto& /*name*/, const void* a,
               const void* b,
               std::string* /*mismatch*/) { return format(a) == format(b); });
  return info;
}

const TypeInfoMap* TypeInfos() {
  static const TypeInfoMap* const infos = [] {
    auto* map = new TypeInfoMap;
    for (const core::OptionSpec& spec : core::OptionSpecs()) {
      map->emplace(spec.name, TypeInfoOf(spec));
    }
    return map;
  }();
  return infos;
}

}  // namespace

PrewalFileSystem::PrewalFileSystem(const std::shared_ptr<rdb::FileSystem>& base,
                                   const Options& options)
    : FileSystemWrapper(base), options_(options) {
  RegisterOptions("PrewalOptions", &options_, TypeInfos());
  UnwrapTarget();
}

void PrewalFileSystem::UnwrapTarget() {
  while (target_ && target_->IsInstanceOf(kClassName())) {
    target_ = static_cast<PrewalFileSystem*>(target_.get())->target_;
  }
  if (!target_) target_ = rdb::FileSystem::Default();
}

rdb::Status PrewalFileSystem::PrepareOptions(const rdb::ConfigOptions& config) {
  UnwrapTarget();
  return FileSystemWrapper::PrepareOptions(config);
}

rdb::Status PrewalFileSystem::ConfigureOptions(const rdb::ConfigOptions& config,
                                               const OptionMap& given,
                                               OptionMap* unused) {
  // RocksDB knows only the exact names, and does not say what is allowed.
  OptionMap exact;
  for (const auto& [name, value] : given) {
    const std::string lowercase = core::Normalized(name);
    const bool is_wrappers = lowercase == "id" || lowercase == "target" ||
                             lowercase.rfind("target.", 0) == 0;
    const bool may_be_unknown =
        config.ignore_unknown_options || unused != nullptr;
    if (!is_wrappers && core::FindOption(name) == nullptr && may_be_unknown) {
      exact.emplace(name, value);
      continue;
    }
    Options scratch;
    std::string error;
    if (!is_wrappers && !core::SetOption(name, value, &scratch, &error)) {
      return rdb::Status::InvalidArgument(error);
    }
    // RocksDB adds an existing object's settings, under their exact names.
    if (name != lowercase) exact.erase(lowercase);
    exact.emplace(lowercase, value);
  }
  // A target that cannot be loaded must not turn into the default one.
  rdb::ConfigOptions strict = config;
  strict.ignore_unsupported_options = false;
  rdb::Status status =
      FileSystemWrapper::ConfigureOptions(strict, exact, unused);
  UnwrapTarget();
  return status.ok() || status.IsInvalidArgument()
             ? status
             : rdb::Status::InvalidArgument("prewal", status.ToString());
}

}  // namespace prewal

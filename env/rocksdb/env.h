#ifndef PREWAL_ENV_ROCKSDB_ENV_H_
#define PREWAL_ENV_ROCKSDB_ENV_H_

#include <memory>
#include <string>

#include "env/rocksdb/file_system.h"
#include "rocksdb/env.h"

namespace prewal {

// The default Env with a PrewalFileSystem, whose options it takes as its own.
class PrewalEnv final : public rdb::EnvWrapper {
 public:
  explicit PrewalEnv(const std::shared_ptr<rdb::FileSystem>& file_system)
      : EnvWrapper(rdb::NewCompositeEnv(file_system)) {
    // The defaults would route every call through the old Env interface.
    file_system_ = file_system;
    system_clock_ = target()->GetSystemClock();
  }

  const char* Name() const override { return PrewalFileSystem::kClassName(); }

  std::string SerializeOptions(const rdb::ConfigOptions& config,
                               const std::string& header) const override {
    return file_system_->ToString(config, header);
  }

 protected:
  rdb::Status ConfigureOptions(const rdb::ConfigOptions& config,
                               const OptionMap& given,
                               OptionMap* unused) override {
    return file_system_->ConfigureFromMap(config, given, unused);
  }
};

}  // namespace prewal

#endif  // PREWAL_ENV_ROCKSDB_ENV_H_

#ifndef PREWAL_ENV_ROCKSDB_FILE_SYSTEM_H_
#define PREWAL_ENV_ROCKSDB_FILE_SYSTEM_H_

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "env/rocksdb/status.h"
#include "env/rocksdb/wal_intent.h"
#include "prewal/options.h"
#include "rocksdb/file_system.h"

namespace prewal {

using OptionMap = std::unordered_map<std::string, std::string>;

// Pre-sizes the WALs that RocksDB creates, shows every WAL as a stock file, and
// forwards the rest. It must hold a WAL's only descriptor, so it acts only
// directly over the POSIX file system; over any other it forwards everything.
class PrewalFileSystem final : public rdb::FileSystemWrapper {
 public:
  PrewalFileSystem(const std::shared_ptr<rdb::FileSystem>& base,
                   const Options& options);

  static const char* kClassName() { return "prewal"; }
  const char* Name() const override { return kClassName(); }

  rdb::Status PrepareOptions(const rdb::ConfigOptions& config) override;

  rdb::FileOptions OptimizeForLogWrite(
      const rdb::FileOptions& options,
      const rdb::DBOptions& db_options) const override;

  rdb::IOStatus NewWritableFile(const std::string& path,
                                const rdb::FileOptions& options,
                                std::unique_ptr<rdb::FSWritableFile>* result,
                                rdb::IODebugContext* dbg) override;
  rdb::IOStatus ReopenWritableFile(const std::string& path,
                                   const rdb::FileOptions& options,
                                   std::unique_ptr<rdb::FSWritableFile>* result,
                                   rdb::IODebugContext* dbg) override;
  rdb::IOStatus ReuseWritableFile(const std::string& path,
                                  const std::string& old_path,
                                  const rdb::FileOptions& options,
                                  std::unique_ptr<rdb::FSWritableFile>* result,
                                  rdb::IODebugContext* dbg) override;
  rdb::IOStatus NewSequentialFile(
      const std::string& path, const rdb::FileOptions& options,
      std::unique_ptr<rdb::FSSequentialFile>* result,
      rdb::IODebugContext* dbg) override;

  rdb::IOStatus GetFileSize(const std::string& path,
                            const rdb::IOOptions& options, uint64_t* size,
                            rdb::IODebugContext* dbg) override;
  rdb::IOStatus GetChildrenFileAttributes(
      const std::string& directory, const rdb::IOOptions& options,
      std::vector<rdb::FileAttributes>* result,
      rdb::IODebugContext* dbg) override;

  rdb::IOStatus RenameFile(const std::string& from, const std::string& to,
                           const rdb::IOOptions& options,
                           rdb::IODebugContext* dbg) override;
  rdb::IOStatus LinkFile(const std::string& from, const std::string& to,
                         const rdb::IOOptions& options,
                         rdb::IODebugContext* dbg) override;
  rdb::IOStatus Truncate(const std::string& path, size_t size,
                         const rdb::IOOptions& options,
                         rdb::IODebugContext* dbg) override;

 protected:
  rdb::Status ConfigureOptions(const rdb::ConfigOptions& config,
                               const OptionMap& given,
                               OptionMap* unused) override;

 private:
  void UnwrapTarget();
  bool IsOurs(const std::string& path) const;
  rdb::IOStatus SealIfLive(const std::string& path) const;
  rdb::IOStatus CreateWal(const std::string& path,
                          const rdb::FileOptions& options, const WalLog& log,
                          std::unique_ptr<rdb::FSWritableFile>* result,
                          rdb::IODebugContext* dbg);

  Options options_;
};

}  // namespace prewal

#endif  // PREWAL_ENV_ROCKSDB_FILE_SYSTEM_H_

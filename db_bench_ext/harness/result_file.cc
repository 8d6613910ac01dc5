#include "db_bench_ext/harness/result_file.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "tools/common/failure.h"

namespace prewal::bench {
namespace {

namespace fs = std::filesystem;

// A device or a pipe is written to, and any other file is replaced.
bool IsReplaced(const std::string& path) {
  std::error_code ignored;
  return !fs::is_other(path, ignored);
}

fs::path TargetOf(const std::string& path) {
  std::error_code error;
  fs::path target = fs::weakly_canonical(fs::absolute(path), error);
  tools::Check(error.value(), "write", path);
  return target;
}

}  // namespace

void CheckCanSave(const std::string& path) {
  tools::Check(access(path.c_str(), W_OK) == 0 || errno == ENOENT ? 0 : errno,
               "write", path);
  if (!IsReplaced(path)) return;
  const fs::path target = TargetOf(path);
  tools::Check(fs::is_directory(target) ? EISDIR : 0, "write", path);
  tools::Check(access(target.parent_path().c_str(), W_OK) == 0 ? 0 : errno,
               "write", path);
}

void Save(const std::string& path, const std::string& text) {
  const bool is_replaced = IsReplaced(path);
  const std::string target = is_replaced ? TargetOf(path).string() : path;
  const std::string draft =
      is_replaced ? target + "." + std::to_string(getpid()) + ".tmp" : path;
  std::ofstream file(draft);
  file << text;
  file.close();
  if (file && (!is_replaced || rename(draft.c_str(), target.c_str()) == 0))
    return;
  const core::Errno error = errno;
  if (is_replaced) unlink(draft.c_str());
  tools::Check(error, "write", path);
}

}  // namespace prewal::bench

#include "db_bench_ext/harness/libraries.h"

#include <filesystem>
#include <stdexcept>

namespace prewal::bench {

std::string FindLibrary(const std::string& name) {
  namespace fs = std::filesystem;
  const fs::path here = fs::read_symlink("/proc/self/exe").parent_path();
  for (const fs::path& directory : {here, here / PREWAL_LIBDIR_FROM_BINDIR}) {
    if (fs::exists(directory / name)) return fs::canonical(directory / name);
  }
  throw std::runtime_error("cannot find " + name + " near " + here.string());
}

}  // namespace prewal::bench

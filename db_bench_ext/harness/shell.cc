#include "db_bench_ext/harness/shell.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <stdexcept>

#include "db_bench_ext/harness/workspace.h"

namespace prewal::bench {

std::string CommandLine(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) {
    line += line.empty() ? "'" : " '";
    for (const char letter : word) {
      line += letter == '\'' ? "'\\''" : std::string(1, letter);
    }
    line += "'";
  }
  return line;
}

std::string RunCommand(const std::vector<std::string>& words) {
  FILE* pipe = popen((CommandLine(words) + " 2>&1").c_str(), "re");
  ThrowIfFailed(pipe == nullptr ? errno : 0, "run", words[0]);
  std::string output;
  for (int letter = 0; (letter = getc(pipe)) != EOF;) {
    output += static_cast<char>(letter);
  }
  const int status = pclose(pipe);
  ThrowIfInterrupted();
  if (status == 0) return output;
  const size_t shown_bytes = std::min<size_t>(output.size(), 400);
  throw std::runtime_error(CommandLine(words) + " failed:\n" +
                           output.substr(output.size() - shown_bytes));
}

std::string FindLibrary(const std::string& name) {
  namespace fs = std::filesystem;
  const fs::path here = fs::read_symlink("/proc/self/exe").parent_path();
  for (const fs::path& directory : {here, here / PREWAL_LIBDIR_FROM_BINDIR}) {
    if (fs::exists(directory / name)) return fs::canonical(directory / name);
  }
  throw std::runtime_error("cannot find " + name + " near " + here.string());
}

}  // namespace prewal::bench

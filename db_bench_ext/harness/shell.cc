#include "db_bench_ext/harness/shell.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <stdexcept>

#include "tools/common/failure.h"
#include "tools/measure/interruptions.h"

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
  tools::Check(pipe == nullptr ? errno : 0, "run", words[0]);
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

}  // namespace prewal::bench

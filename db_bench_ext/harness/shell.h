#ifndef PREWAL_DB_BENCH_EXT_HARNESS_SHELL_H_
#define PREWAL_DB_BENCH_EXT_HARNESS_SHELL_H_

#include <string>
#include <vector>

namespace prewal::bench {

// `words` as a command line for sh, each quoted.
std::string CommandLine(const std::vector<std::string>& words);

// Runs a program to its end, and returns its standard output and error. Throws,
// with the end of that, unless it succeeds.
std::string RunCommand(const std::vector<std::string>& words);

}  // namespace prewal::bench

#endif  // PREWAL_DB_BENCH_EXT_HARNESS_SHELL_H_

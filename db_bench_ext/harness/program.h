#ifndef PREWAL_DB_BENCH_EXT_HARNESS_PROGRAM_H_
#define PREWAL_DB_BENCH_EXT_HARNESS_PROGRAM_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tools/measure/experiment.h"

// What the comparison programs share: the flags --dir, --repetitions, --json
// and --svg, the output, and the handling of errors.

namespace prewal::bench {

class Session {
 public:
  explicit Session(Method method) : method_(std::move(method)) {}

  // Its directory is a private one under --dir.
  const Method& method() const { return method_; }

  // Measures, and prints the table.
  void Compare(const std::string& title, const std::vector<Arm>& arms,
               uint64_t flush_bytes = 0);

  // Writes the files that were asked for.
  void Finish(const std::string& engine) const;

 private:
  Method method_;
  std::vector<Experiment> experiments_;
};

// Gets the arguments that follow "--". Returns the engine and its version.
using Program = std::function<std::string(
    Session* session, const std::vector<std::string>& passed_through)>;

// The body of main. --help lists the flags whose source file is `flag_file`,
// and the shared ones.
int RunProgram(int argc, char** argv, const char* usage, const char* flag_file,
               const Program& program);

// The items of a comma-separated flag.
std::vector<std::string> SplitList(const std::string& list);

// The same as sizes. Throws, naming `flag`, unless each is from 1 to `limit`.
std::vector<uint64_t> ParseSizes(const char* flag, const std::string& list,
                                 uint64_t limit);

}  // namespace prewal::bench

#endif  // PREWAL_DB_BENCH_EXT_HARNESS_PROGRAM_H_

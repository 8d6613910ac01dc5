#ifndef PREWAL_DB_BENCH_EXT_HARNESS_PROGRAM_H_
#define PREWAL_DB_BENCH_EXT_HARNESS_PROGRAM_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tools/measure/experiment.h"

// What the comparison programs share: their common flags, the output, and the
// handling of errors.

namespace prewal::bench {

class Session {
 public:
  explicit Session(Method method) : method_(std::move(method)) {}

  // Its directory is a private one under --dir.
  const Method& method() const { return method_; }
  const std::vector<Experiment>& experiments() const { return experiments_; }

  // For the next comparisons: see Method. Returns false if the deadline has
  // passed. With --repetitions there is none.
  bool SetTimes(double target_micros, double deadline_micros);
  void SetStep(size_t step, size_t steps);

  // Measures, and with --details prints the table.
  void Compare(const std::string& title, const std::vector<Arm>& arms,
               uint64_t flush_bytes = 0, const std::string& unit = "commits");

 private:
  Method method_;
  std::vector<Experiment> experiments_;
};

// What a program has measured.
struct Subject {
  std::string engine;  // With its version.
  std::string load{};  // Whatever the titles leave out, in a sentence.
};

// Gets the arguments that follow "--".
using Program = std::function<Subject(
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

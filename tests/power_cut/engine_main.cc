// usage: test_engine ENGINE write DIR WORKLOAD...
//        test_engine ENGINE recover DIR strict|default
//
// The programs of a Route; route.h says what the first prints. Under the
// preload they use the stock engine.

#include <sys/resource.h>
#include <unistd.h>

#include <iostream>

#include "tests/power_cut/engine.h"

namespace prewal::test {
namespace {

void Write(const Engine& engine, const std::string& directory,
           const Workload& workload) {
  const PutKey put = engine.open(directory, workload, !IsPreloaded());
  std::cout << "opened" << std::endl;
  int64_t key = workload.first_key;
  for (const Workload::Write& write : workload.writes) {
    const std::string error = put(key++, write);
    std::cout << (error.empty() ? "ok" : error) << std::endl;
    if (!error.empty()) _exit(1);
  }
  if (!workload.closes) _exit(0);
}

void Run(const std::vector<std::string>& words) {
  const Engine engine = EngineNamed(words.at(0));
  if (words.at(1) == "write") {
    return Write(engine, words.at(2),
                 Workload::FromWords({words.begin() + 3, words.end()}));
  }
  const Recovery recovery =
      engine.recover(words.at(2), {false, words.at(3) == "strict"});
  std::cout << recovery.prefix_keys << '\n'
            << recovery.stray_key << '\n'
            << recovery.refusal << '\n';
}

}  // namespace
}  // namespace prewal::test

int main(int argc, char** argv) try {
  // A RocksDB with assertions may abort when its disk fails: leave no core.
  const rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  prewal::test::Run({argv + 1, argv + argc});
  return 0;
} catch (const std::exception& exception) {
  std::cout << exception.what() << std::endl;
  return 1;
}

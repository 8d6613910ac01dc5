// usage: test_ENGINE LEDGER write DIR plugin|plain
//        test_ENGINE LEDGER recover
//
// The first runs the ledger's workload; see writer.h. The second answers each
// line "STRICTNESS plugin|plain DIR" with three: the fields of a Recovery.

#include <sys/resource.h>

#include <iostream>
#include <vector>

#include "tests/power_cut/engine.h"
#include "tests/power_cut/writer.h"

namespace prewal::test {
namespace {

Recovery Recover(const Ledger& ledger, const std::string& directory,
                 Strictness strictness, bool has_plugin) {
  Recovery recovery;
  recovery.writes.assign(ledger.workload.farewell + 1, Recovery::kAbsent);
  recovery.refusal = ReadDatabase(
      directory, strictness, ledger.workload.tracks_wals, has_plugin,
      [&](std::string_view key, std::string_view value) {
        const size_t index = IndexOf(key);
        if (index >= recovery.writes.size() ||
            ledger.writes[index].began == 0) {
          recovery.defect = "a key that was never written";
        } else if (value != ValueOf(index, ledger.writes[index])) {
          recovery.defect = "a wrong value of " + std::to_string(value.size()) +
                            " bytes for " + KeyOf(index);
        } else {
          recovery.writes[index] = Recovery::kPresent;
        }
      });
  return recovery;
}

void ServeRecoveries(const Ledger& ledger) {
  int strictness = 0;
  std::string env;
  std::string directory;
  while (std::cin >> strictness >> env >> std::ws &&
         std::getline(std::cin, directory)) {
    const Recovery recovery =
        Recover(ledger, directory, static_cast<Strictness>(strictness),
                env == "plugin");
    std::cout << recovery.refusal.substr(0, recovery.refusal.find('\n')) << '\n'
              << recovery.writes << '\n'
              << recovery.defect << std::endl;
  }
}

void RunProgram(const std::vector<std::string>& words) {
  const std::shared_ptr<Ledger> ledger = MapLedger(words.at(0));
  if (words.at(1) == "write") {
    WriteUntilAccident(ledger.get(), words.at(2), words.at(3) == "plugin");
  }
  ServeRecoveries(*ledger);
}

}  // namespace
}  // namespace prewal::test

int main(int argc, char** argv) try {
  // An engine may crash when its disk fails or its process exits: leave no
  // core.
  const rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  prewal::test::RunProgram({argv + 1, argv + argc});
  return 0;
} catch (const std::exception& exception) {
  std::cout << exception.what() << std::endl;
  return 1;
}

#include "tests/power_cut/opener.h"

#include <stdexcept>
#include <utility>

#include "tools/trim/trim.h"

namespace prewal::test {
namespace {

// Returns why `prewal trim` refuses, or nothing.
std::string TrimCopy(const std::string& copy) try {
  tools::TrimDirectory(copy, tools::TrimMode::kCut);
  return "";
} catch (const std::runtime_error& failure) {
  return std::string("trim: ") + failure.what();
}

}  // namespace

Opener::Opener(const Route& route, std::string ledger_path)
    : route_(route), ledger_path_(std::move(ledger_path)) {}

Recovery Opener::Recover(const std::string& copy, Strictness strictness,
                         bool has_prewal) {
  const bool is_preloaded = has_prewal && route_.kind == Route::Kind::kPreload;
  std::optional<Subprocess>& program =
      is_preloaded ? preloaded_program_ : plain_program_;
  if (!program) {
    std::vector<std::string> command = route_.Program(is_preloaded);
    command.insert(command.end(), {ledger_path_, "recover"});
    program.emplace(command);
  }
  program->WriteLine(std::to_string(static_cast<int>(strictness)) +
                     (has_prewal && !is_preloaded ? " plugin " : " plain ") +
                     copy);
  Recovery recovery;
  for (std::string* field :
       {&recovery.refusal, &recovery.writes, &recovery.defect}) {
    *field = program->ReadLine().value_or("");
  }
  if (recovery.writes.empty() ||
      recovery.writes.find_first_not_of(
          {Recovery::kPresent, Recovery::kAbsent}) != std::string::npos) {
    std::string output = recovery.refusal + recovery.writes + recovery.defect;
    const int exit_code = program->Wait(&output);
    program.reset();
    return {"a crash, with exit code " + std::to_string(exit_code), "",
            "after saying: " + output};
  }
  return recovery;
}

std::vector<Opening> Opener::OpenInEveryWay(Snapshot* snapshot) {
  const std::vector<Strictness> modes = route_.Modes();
  // Only RocksDB can open read-only.
  const bool is_read_only = route_.engine == Route::Engine::kRocksDb;
  std::vector<Opening> openings;
  std::string copy = snapshot->NewCopy();
  for (const Way way : {Way::kWithPrewal, Way::kWithoutPrewal}) {
    for (const Strictness mode : modes) {
      const bool has_prewal = way == Way::kWithPrewal;
      openings.push_back({way, mode, Recover(copy, mode, has_prewal)});
      if (!is_read_only || (has_prewal && !snapshot->Matches(copy))) {
        copy = snapshot->NewCopy();
      }
    }
  }

  const std::string refusal = TrimCopy(copy);
  const bool is_unchanged = snapshot->Matches(copy);
  for (size_t i = 0; i < modes.size(); ++i) {
    Opening opening = {Way::kAfterTrim, modes[i], {refusal, "", ""}};
    if (!refusal.empty()) {
      opening.is_trim_refused = true;
    } else if (is_unchanged) {
      opening.recovery = openings[modes.size() + i].recovery;
    } else {
      if (!is_read_only && i > 0) TrimCopy(copy = snapshot->NewCopy());
      opening.recovery = Recover(copy, modes[i], false);
    }
    openings.push_back(opening);
  }
  return openings;
}

}  // namespace prewal::test

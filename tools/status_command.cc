// prewal status

#include <fstream>
#include <nlohmann/json.hpp>

#include "env/core/crashed/leftover.h"
#include "env/core/os/lease_holder.h"
#include "tools/command.h"
#include "tools/no_wal.h"

namespace prewal::tools {
namespace {

constexpr char kStatusHelp[] =
    R"(Says whether each WAL in DIR (the database, or its wal_dir) is pre-sized right
now, and by which process. It opens no WAL: it goes by the leases in /proc/locks,
so run it in the writer's PID namespace or an outer one. It cannot see a writer
with guard_readers=false.
)";

std::string CommandOf(pid_t pid) {
  std::string name;
  std::getline(std::ifstream("/proc/" + std::to_string(pid) + "/comm"), name);
  return name;
}

ExitCode Status(const Words& operands, Words* lines, Json* json) {
  Words paths;
  Check(core::ListWals(operands[0], &paths), "list", operands[0]);
  Json& entries = (*json)["wals"] = Json::array();
  for (const std::string& path : paths) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) {
      if (errno == ENOENT) continue;  // The database has just deleted it.
      Check(errno, "examine", path);
    }
    // Others take leases too, but only a pre-sized file has such a size.
    const pid_t writer = core::MayBeMarked(status.st_size)
                             ? core::FindLeaseHolder(path).value_or(0)
                             : 0;
    const bool is_presized = writer != 0;
    const std::string command = is_presized ? CommandOf(writer) : "";
    lines->push_back(path + ": " +
                     (is_presized
                          ? "pre-sized by process " + std::to_string(writer) +
                                " (" + command + ")"
                          : "not pre-sized") +
                     ", " + std::to_string(status.st_size) + " bytes");
    entries.push_back({{"path", path},
                       {"size_bytes", status.st_size},
                       {"presized", is_presized},
                       {"pid", is_presized ? Json(writer) : Json()},
                       {"command", is_presized ? Json(command) : Json()}});
  }
  if (lines->empty()) lines->push_back(NoWalLine(operands[0]));
  return ExitCode::kSuccess;
}

}  // namespace

Command StatusCommand() {
  return {"status",
          "DIR",
          1,
          1,
          "Say whether each WAL is pre-sized right now",
          kStatusHelp,
          {},
          Status};
}

}  // namespace prewal::tools

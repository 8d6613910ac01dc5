#include "tools/status/preload_advice.h"

#include <elf.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "env/core/os/paths.h"
#include "tools/common/executable.h"

namespace prewal::tools {
namespace {

// Why the preload cannot reach that process's program; empty if it can.
std::string ObstacleIn(pid_t pid) {
  const std::string program = ProcPath(pid, "exe");
  std::string obstacle = ObstacleToPreloading(program);
  if (obstacle.rfind(program, 0) == 0) {
    return "the program" + obstacle.substr(program.size());
  }
  // Whether it gains privileges depends on its user, who may not be ours.
  std::ifstream vector(ProcPath(pid, "auxv"), std::ios::binary);
  for (Elf64_auxv_t entry{};
       vector.read(reinterpret_cast<char*>(&entry), sizeof entry);) {
    if (entry.a_type == AT_SECURE && entry.a_un.a_val != 0) {
      return "the program gains privileges when it starts";
    }
  }
  return obstacle;
}

bool UsesMusl(pid_t pid) {
  return core::TextOf(ProcPath(pid, "maps")).find("/ld-musl-") !=
         std::string::npos;
}

// A service with a private /tmp has mounts of its own too, but it has our /usr.
bool IsInContainer(const OpenDatabase& database) {
  std::error_code ignored;
  return database.path.rfind("/proc/", 0) == 0 &&
         !std::filesystem::equivalent(
             "/usr", ProcPath(database.pid, "root/usr"), ignored);
}

// The name of the systemd service that the process belongs to, or empty.
std::string ServiceOf(pid_t pid) {
  std::ifstream groups(ProcPath(pid, "cgroup"));
  for (std::string line; std::getline(groups, line);) {
    const std::filesystem::path group(line);
    if (line.find(":/system.slice/") != std::string::npos &&
        group.extension() == ".service") {
      return group.filename();
    }
  }
  return "";
}

std::string HowToPreload(const OpenDatabase& database) {
  if (IsInContainer(database)) {
    return "Install prewal in its container, set "
           "LD_PRELOAD=libprewal_preload.so there, and restart it.";
  }
  const std::string unit = ServiceOf(database.pid);
  if (unit.empty()) {
    return "Stop it, and start it again as `prewal run -- COMMAND`.";
  }
  return "Copy /usr/share/doc/prewal/deploy/prewal-on.conf to "
         "/etc/systemd/system/" +
         unit +
         ".d/prewal.conf, then run `systemctl daemon-reload && systemctl "
         "restart " +
         unit + "`.";
}

}  // namespace

void ReportPreloadAdvice(const OpenDatabase& database, Words* lines,
                         Json* json) {
  const std::string obstacle = ObstacleIn(database.pid);
  std::string verdict = "It can reach this program. ";
  std::string advice = HowToPreload(database);
  if (!obstacle.empty()) {
    (*json)["preload_obstacle"] = obstacle;
    verdict = "It cannot work, since " + obstacle + ". ";
    advice = "Rebuild the program with the plugin.";
  } else if (UsesMusl(database.pid)) {
    advice.insert(0, "It uses musl, so it needs prewal's tarball for musl. ");
  }
  (*json)["preload_can_reach"] = obstacle.empty();
  (*json)["how_to_switch_on"] = advice;
  lines->push_back("  preload: " + verdict + advice);
}

}  // namespace prewal::tools

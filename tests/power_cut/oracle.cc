#include "tests/power_cut/oracle.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>

#include <algorithm>
#include <filesystem>
#include <stdexcept>

#include "env/core/format/log_scan.h"
#include "tests/support/files.h"

namespace prewal::test {
namespace {

struct Wal {
  std::string path;
  core::LogScan scan;
  std::string head;  // Enough to hold its first key.
};

std::vector<Wal> ScanWals(const std::string& directory) {
  std::vector<Wal> wals;
  for (const std::string& path : WalsIn(directory)) {
    Wal wal{path, {}, std::string(64, '\0')};
    core::ScopedFd fd;
    size_t read_bytes = 0;
    if (fd.Open(path, O_RDONLY) != 0 ||
        core::ScanLog(fd.get(), std::nullopt, &wal.scan) != 0 ||
        core::ReadAt(fd.get(), 0, wal.head.size(), wal.head.data(),
                     &read_bytes) != 0) {
      throw std::runtime_error("cannot read " + path);
    }
    wals.push_back(wal);
  }
  return wals;
}

// Whether `key` is the first of a WAL that follows only unmarked ones.
bool FollowsPlainWal(const std::vector<Wal>& wals, const std::string& key) {
  for (size_t i = 1; i < wals.size() && !wals[i - 1].scan.marked; ++i) {
    if (wals[i].head.find(key) != std::string::npos) return true;
  }
  return false;
}

// ext4 records an append's size when it starts to write the data, so another
// file's journal commit can leave a plain file whose last pages read as zeros.
bool EndsInUnwrittenPages(const Wal& wal) {
  struct statfs volume {};
  return statfs(wal.path.c_str(), &volume) == 0 &&
         volume.f_type == EXT4_SUPER_MAGIC && !wal.scan.marked &&
         wal.scan.data_end % 4096 == 0 &&
         wal.scan.data_end < wal.scan.file_bytes &&
         wal.scan.fragment_end < wal.scan.data_end;
}

std::string Describe(const std::vector<Wal>& wals) {
  std::string text;
  for (const Wal& wal : wals) {
    text += "\n  " + wal.path + (wal.scan.marked ? ": marked, " : ": plain, ") +
            std::to_string(wal.scan.file_bytes) + " bytes, good up to " +
            std::to_string(wal.scan.fragment_end) + ", data up to " +
            std::to_string(wal.scan.data_end);
  }
  return text;
}

}  // namespace

Findings Examine(const Route& route, const std::string& directory,
                 Accident accident, int64_t promised_keys) {
  Findings findings;
  if (promised_keys == 0 && !std::filesystem::exists(directory + "/CURRENT")) {
    return findings;  // The accident came before there was a database.
  }
  const std::vector<Wal> wals = ScanWals(directory);
  const auto report = [&](const std::string& violation) {
    findings.violations.push_back(violation + Describe(wals));
  };
  // A failed write leaves a hole in any file, stock's too.
  const bool may_have_holes = accident == Accident::kFailingDisk;
  const bool stock_may_refuse =
      accident == Accident::kPowerCut &&
      std::any_of(wals.begin(), wals.end(), EndsInUnwrittenPages);

  for (const Wal& wal : wals) {
    if (!wal.scan.marked) continue;
    findings.has_marked_wal = true;
    if (wal.scan.verdict == core::Verdict::kTorn) {
      findings.has_torn_wal = true;
    } else if (wal.scan.verdict != core::Verdict::kClean && !may_have_holes) {
      report("the scan takes a crash for rot in " + wal.path);
    }
  }

  // The first is the way that the writer opens it.
  constexpr Opening kOpenings[] = {{true, false}, {true, true}, {false, false}};
  std::vector<Recovery> recoveries;
  for (const Opening& opening : kOpenings) {
    const Recovery& recovery =
        recoveries.emplace_back(route.Recover(directory, opening));
    const std::string name =
        std::string(opening.has_plugin ? "prewal" : "stock") +
        (opening.is_strict ? ", strict" : "");
    const std::string found =
        name + ": " + std::to_string(recovery.prefix_keys) + " keys";
    if (!recovery.refusal.empty()) {
      if (opening.is_strict && (may_have_holes || stock_may_refuse)) continue;
      report(name + ": " + recovery.refusal);
    } else if (recovery.prefix_keys < promised_keys) {
      findings.has_loss = true;
      report(found + " of " + std::to_string(promised_keys) + " acknowledged");
    } else if (recovery.stray_key.empty() || may_have_holes) {
      continue;
    } else if (accident == Accident::kPowerCut &&
               FollowsPlainWal(wals, recovery.stray_key)) {
      findings.has_stock_gap = true;
    } else if (opening.has_plugin || accident == Accident::kKill) {
      report(found + ", then a gap up to " + recovery.stray_key);
    }
  }
  if (findings.violations.empty() && recoveries.front().stray_key.empty()) {
    findings.next_key = recoveries.front().prefix_keys;
  }
  return findings;
}

}  // namespace prewal::test

#include "db_bench_ext/loads/loads.h"

#include <fcntl.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <numeric>
#include <random>
#include <thread>

#include "db_bench_ext/loads/database.h"
#include "env/core/crashed/leftover.h"
#include "env/core/format/log_format.h"
#include "env/core/live/extend.h"
#include "tools/common/failure.h"
#include "tools/measure/interruptions.h"
#include "tools/measure/raw_log.h"

namespace prewal::bench {
namespace {

using core::kKiB;
using core::kMiB;

// What the log adds to a value: its header, the batch's and a key.
constexpr uint64_t kRecordOverheadBytes = 24;

std::shared_ptr<Database> NewDatabase(const LoadSpec& spec) {
  auto db =
      std::make_shared<Database>(spec.directory, spec.arm, spec.prewal_options);
  db->options().write_buffer_size = spec.WriteBufferBytes();
  return db;
}

std::shared_ptr<Database> OpenDatabase(const LoadSpec& spec) {
  auto db = NewDatabase(spec);
  db->Open();
  if (spec.arm != "recycled_warm") return db;
  // Full-length WALs for it to reuse.
  const std::string value(std::min(spec.WriteBufferBytes() / 64, 256 * kKiB),
                          'w');
  for (uint64_t i = 0; i < 4 * spec.WriteBufferBytes() / value.size(); ++i) {
    db->Put(i, value, true);
  }
  return db;
}

Sample TimePuts(const LoadSpec& spec, bool sync, Database& db) {
  const std::string value(spec.value_bytes, 'v');
  return db.Measure([&] {
    return TimeWriters(spec,
                       [&](uint64_t index) { db.Put(index, value, sync); });
  });
}

Arm WriteLoad(const LoadSpec& spec, bool sync) {
  if (spec.arm == "floor") {
    const RawLoad load = {spec.value_bytes + kRecordOverheadBytes,
                          spec.commits};
    const std::string path =
        spec.directory + "/floor" + std::to_string(spec.value_bytes);
    const std::shared_ptr<void> remover(nullptr, [path](void*) {
      static_cast<void>(std::remove(path.c_str()));
    });
    return {spec.arm, [=, keep = remover] { return Overwrite(path, load); }};
  }
  const auto db = OpenDatabase(spec);
  return {spec.arm, [=] {
            if (spec.arm == "recycled_cold") {
              db->Destroy();
              db->Open();
            }
            return TimePuts(spec, sync, *db);
          }};
}

std::string ScatteredKey(uint64_t index) {
  return std::to_string(index * 2654435761 % 1000000007);
}

Sample SampleOfBusyTime(const std::vector<double>& latencies_micros) {
  return SampleOf(
      latencies_micros,
      std::accumulate(latencies_micros.begin(), latencies_micros.end(), 0.0));
}

// Writes random keys with no WAL, and so keeps flushes and compactions running.
void Churn(Database& db, const std::atomic<bool>& stop) {
  static std::mt19937 random;
  rdb::WriteOptions options;
  options.disableWAL = true;
  const std::string value(8 * kKiB, 'c');
  while (!stop) {
    Check(db->Put(options, std::to_string(random() % 10000), value));
  }
}

}  // namespace

uint64_t LoadSpec::CommitsToWrite(uint64_t bytes) const {
  return bytes / (writers * (value_bytes + kRecordOverheadBytes)) + 1;
}

uint64_t LoadSpec::WriteBufferBytes() const {
  if (write_buffer_bytes != 0) return write_buffer_bytes;
  return std::clamp(
      4 * commits * writers * (value_bytes + kRecordOverheadBytes), 64 * kKiB,
      std::clamp(32 * value_bytes, 8 * kMiB, 64 * kMiB));
}

Sample TimeWriters(const LoadSpec& spec,
                   const std::function<void(uint64_t)>& commit) {
  std::vector<double> latencies_micros(spec.writers * spec.commits);
  const auto write = [&](uint64_t first) {
    for (uint64_t index = first; index < first + spec.commits; ++index) {
      ThrowIfInterrupted();
      const double start_micros = NowMicros();
      commit(index);
      latencies_micros[index] = NowMicros() - start_micros;
    }
  };
  const double start_micros = NowMicros();
  std::vector<std::future<void>> others;
  for (uint64_t writer = 1; writer < spec.writers; ++writer) {
    others.push_back(
        std::async(std::launch::async, write, writer * spec.commits));
  }
  write(0);
  for (auto& other : others) other.get();
  return SampleOf(latencies_micros, NowMicros() - start_micros);
}

Arm CommitLoad(const LoadSpec& spec) { return WriteLoad(spec, true); }

Arm UnsyncedLoad(const LoadSpec& spec) { return WriteLoad(spec, false); }

Arm DistinctLoad(const LoadSpec& spec) {
  const auto db = OpenDatabase(spec);
  // A key returns only after a few WALs, which bounds the database's size.
  const uint64_t keys =
      spec.writers * spec.CommitsToWrite(3 * spec.WriteBufferBytes());
  const auto puts = std::make_shared<std::atomic<uint64_t>>(0);
  const auto put = [=, value = std::string(spec.value_bytes, 'v')](uint64_t) {
    rdb::WriteOptions options;
    options.sync = true;
    Check((*db)->Put(options, ScatteredKey((*puts)++ % keys), value));
  };
  return {spec.arm,
          [=] { return db->Measure([&] { return TimeWriters(spec, put); }); }};
}

Arm ColdLoad(const LoadSpec& spec) {
  if (spec.arm == "recycled_warm") return CommitLoad(spec);
  return {spec.arm,
          [spec] { return TimePuts(spec, true, *OpenDatabase(spec)); }};
}

Arm BurstyLoad(const LoadSpec& spec) {
  // The other arms have their bursts in this one's gap.
  return {spec.arm, [gap = std::chrono::seconds(spec.gap_seconds),
                     burst = CommitLoad(spec).run,
                     due = std::chrono::steady_clock::now()]() mutable {
            std::this_thread::sleep_until(due);
            const Sample sample = burst();
            due = std::chrono::steady_clock::now() + gap;
            return sample;
          }};
}

Arm RaftLoad(const LoadSpec& spec) {
  const auto db = NewDatabase(spec);
  db->options().manual_wal_flush = true;
  db->options().max_total_wal_size = spec.WriteBufferBytes();
  db->Open();
  struct Raft {
    std::shared_ptr<Database> db;  // Outlives the handles.
    std::vector<std::unique_ptr<rdb::ColumnFamilyHandle>> families;
  };
  const auto raft = std::make_shared<Raft>(Raft{db, {}});
  for (const char* name : {"entries", "state", "applied"}) {
    rdb::ColumnFamilyHandle* family = nullptr;
    Check((*db)->CreateColumnFamily(db->options(), name, &family));
    raft->families.emplace_back(family);
  }
  const auto load = [spec, raft] {
    constexpr uint64_t kBurstCommits = 50;
    const std::string value(spec.value_bytes, 'e');
    std::vector<double> latencies_micros;
    for (uint64_t i = 0; i < spec.commits; ++i) {
      if (i % kBurstCommits == 0) {
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
      }
      const double start_micros = NowMicros();
      for (const auto& family : raft->families) {
        const bool is_entry = family == raft->families.front();
        Check((*raft->db)->Put({}, family.get(), "k",
                               is_entry ? value : "term and index"));
      }
      Check((*raft->db)->FlushWAL(/*sync=*/true));
      latencies_micros.push_back(NowMicros() - start_micros);
    }
    return SampleOfBusyTime(latencies_micros);
  };
  return {spec.arm, [raft, load] { return raft->db->Measure(load); }};
}

Arm CompactionLoad(const LoadSpec& spec) {
  static std::weak_ptr<Database> shared_neighbour;
  std::shared_ptr<Database> neighbour = shared_neighbour.lock();
  if (!neighbour) {
    neighbour =
        std::make_shared<Database>(spec.directory + "/neighbour", "stock", "");
    neighbour->options().write_buffer_size = 4 * kMiB;
    neighbour->Open();
    shared_neighbour = neighbour;
  }
  return {spec.arm, [neighbour, commit = CommitLoad(spec).run] {
            std::atomic<bool> stop{false};
            auto churn = std::async(std::launch::async,
                                    [&] { Churn(*neighbour, stop); });
            const std::shared_ptr<void> stopper(nullptr,
                                                [&](void*) { stop = true; });
            const Sample sample = commit();
            stop = true;
            churn.get();
            return sample;
          }};
}

Arm SwitchLoad(const LoadSpec& spec) {
  const auto db = NewDatabase(spec);
  db->options().write_buffer_size = 64 * kMiB;
  db->Open();
  const auto load = [spec, db] {
    constexpr uint64_t kSwitches = 3;
    const std::string value(spec.value_bytes, 'v');
    std::vector<double> latencies_micros;
    for (uint64_t i = 0; i < kSwitches; ++i) {
      for (uint64_t j = 0; j <= spec.commits / kSwitches; ++j) {
        db->Put(j, value, true);
      }
      const double start_micros = NowMicros();
      db->SwitchWal();
      db->Put(i, value, true);
      latencies_micros.push_back(NowMicros() - start_micros);
    }
    return SampleOfBusyTime(latencies_micros);
  };
  return {spec.arm, [db, load] { return db->Measure(load); }};
}

Arm ShortLivedLoad(const LoadSpec& spec) {
  const auto db = NewDatabase(spec);
  const auto load = [spec, db] {
    std::vector<double> latencies_micros;
    for (uint64_t i = 0; i <= spec.commits / 25; ++i) {
      db->Destroy();
      const double start_micros = NowMicros();
      db->Open();
      db->Put(i, std::string(spec.value_bytes, 'v'), true);
      db->Close();
      latencies_micros.push_back(NowMicros() - start_micros);
    }
    return SampleOfBusyTime(latencies_micros);
  };
  return {spec.arm, [db, load] { return db->Measure(load); }};
}

Arm CrashOpenLoad(const LoadSpec& spec) {
  const auto db = NewDatabase(spec);
  // Nothing is flushed, so each open replays the same WAL, and does no more.
  db->options().write_buffer_size = 4 * spec.wal_bytes + 64 * kMiB;
  db->options().avoid_flush_during_recovery = true;
  db->options().allow_fallocate = false;
  db->Open();
  const std::string value(spec.value_bytes, 'v');
  for (uint64_t i = 0; i * (value.size() + 32) < spec.wal_bytes; ++i) {
    Check((*db)->Put({}, ScatteredKey(i), value));
  }
  Check((*db)->SyncWAL());
  db->Close();
  std::vector<std::string> wals;
  tools::Check(core::ListWals(db->path(), &wals), "list", db->path());

  return {spec.arm, [db, wal = wals.front()] {
            if (db->uses_prewal()) {
              core::ScopedFd file;
              struct stat status {};
              uint64_t zero_bytes = 0;
              tools::Check(file.Open(wal, O_WRONLY), "open", wal);
              tools::Check(core::StatOf(file.get(), &status), "stat", wal);
              tools::Check(core::WriteZeros(
                               file.get(), status.st_size,
                               core::RoundUp(status.st_size + 2 * kMiB, kMiB),
                               kMiB, &zero_bytes),
                           "extend", wal);
              tools::Check(core::SyncFile(file.get(), core::SyncKind::kData),
                           "sync", wal);
              // No restart is as quick as a time stamp's tick.
              std::this_thread::sleep_for(std::chrono::milliseconds(20));
            }
            const Sample sample =
                db->Measure([&] { return TimeEach(1, [&] { db->Open(); }); });
            db->Close();
            return sample;
          }};
}

}  // namespace prewal::bench

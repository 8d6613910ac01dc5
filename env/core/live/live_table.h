#ifndef PREWAL_ENV_CORE_LIVE_LIVE_TABLE_H_
#define PREWAL_ENV_CORE_LIVE_LIVE_TABLE_H_

#include <memory>
#include <vector>

#include "env/core/live/segment.h"
#include "env/core/os/io.h"
#include "env/core/report/directory.h"

// The WALs that this process is writing. The table also takes them through
// fork and exit. All functions are thread-safe.

namespace prewal::core {

// `fork_count` is forks_finished from before the WAL was opened. Returns false
// if the process has forked since: a child may then share the descriptor, and
// it must never be leased.
bool AddLive(const std::shared_ptr<Segment>& segment, uint64_t fork_count);

void RemoveLive(const std::shared_ptr<Segment>& segment);

std::vector<std::shared_ptr<Segment>> LiveIn(const Directory& directory);

// The segment that writes this file, or null if none could give it a tail.
std::shared_ptr<Segment> FindLive(const FileId& id);

// Seals the WAL at `path` if this process is writing it. For calls that give
// the file another name, or change it behind its writer's back.
[[nodiscard]] Errno SealIfLive(const std::string& path, Reason reason);

// As FindLive, after Segment::AddUser.
std::shared_ptr<Segment> UseLive(const FileId& id);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_LIVE_LIVE_TABLE_H_

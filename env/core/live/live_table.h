#ifndef PREWAL_ENV_CORE_LIVE_LIVE_TABLE_H_
#define PREWAL_ENV_CORE_LIVE_LIVE_TABLE_H_

#include <memory>
#include <string>
#include <vector>

#include "env/core/live/live_wal.h"

// The WALs that this process is writing, or has inherited. The table also takes
// them through fork and exit. All functions are thread-safe.

namespace prewal::core {

// Of all directories if `directory` is null.
std::vector<std::shared_ptr<LiveWal>> LiveIn(const Directory* directory);

void AddLive(const std::shared_ptr<LiveWal>& wal);

// Returns whether it was there, and the last of its directory.
bool RemoveLive(const LiveWal& wal);

// Unless a WAL is open there, deletes the database's spare and waits for its
// background work, so that its volume can be unmounted.
void LeaveDatabase(const std::shared_ptr<Directory>& directory);

// Whether a new WAL there would be a database's first. A borrowed WAL is first
// seen at its first write, often after the one before it has been closed.
bool IsFirstWal(const Directory& directory, const LiveWal::Config& config);

std::shared_ptr<History> HistoryOf(const std::shared_ptr<Directory>& directory,
                                   const LiveWal::Config& config);

// The WAL that writes this file, or null if none could pad it. With
// `adds_user`, after LiveWal::AddUser.
std::shared_ptr<LiveWal> FindLive(const FileId& id, bool adds_user = false);

// Seals the WAL at `path` if this process is writing it. For calls that give
// the file another name, or change it behind its writer's back.
[[nodiscard]] Errno SealIfLive(const std::string& path, Reason reason);

// Tells the older WALs beside `newer_path` that it is about to be created.
Forecast AnnounceSuccessor(const std::string& newer_path);

// Takes that back, since it could not be created.
void WithdrawSuccessor(const std::string& newer_path);

// A later WAL may record an earlier one's size (track_and_verify_wals). If a
// crash left the earlier one padded, stock recovery would drop all later ones.
[[nodiscard]] Errno RetireOlderWals(const Directory& directory,
                                    const std::string& newer_path,
                                    bool is_forwarded = false);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_LIVE_LIVE_TABLE_H_

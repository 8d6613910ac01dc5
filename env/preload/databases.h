#ifndef PREWAL_ENV_PRELOAD_DATABASES_H_
#define PREWAL_ENV_PRELOAD_DATABASES_H_

#include <string>

// What the surroundings of a file that is named like a WAL say about it. Call
// these inside EnterCore.

namespace prewal::preload {

// Both engines lock a database before they create its first WAL.
bool HasLockBeside(const std::string& path);

bool LiesInDatabase(const std::string& path);

// Whether a RocksDB that this process has locked keeps its WALs there.
bool LiesInWalDir(const std::string& path);

enum class Owner { kNobody, kThisProcess, kAnotherProcess, kUnknown };

// Who holds the LOCK of the database that this WAL belongs to. Nothing leads
// from a separate wal_dir to its LOCK, so such a WAL counts as this process's
// if that has locked any database, and else as nobody's.
Owner OwnerOfWal(const std::string& path);

// Whether this new WAL may be a checkpoint's or a backup's copy of one.
bool MayBeACopy(const std::string& path);

}  // namespace prewal::preload

#endif  // PREWAL_ENV_PRELOAD_DATABASES_H_

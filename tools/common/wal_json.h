#ifndef PREWAL_TOOLS_COMMON_WAL_JSON_H_
#define PREWAL_TOOLS_COMMON_WAL_JSON_H_

#include <nlohmann/json.hpp>

#include "tools/common/command.h"
#include "tools/common/survey.h"

namespace prewal::tools {

// Every field is always there; what is unknown or does not apply is null.
inline Json WalJson(const Wal& wal) {
  const bool scanned = wal.state != State::kLive;
  return {
      {"path", wal.path},
      {"verdict", StateName(wal.state)},
      {"size_bytes", wal.status.st_size},
      {"logical_end", scanned ? Json(wal.scan.record_end) : Json()},
      {"records", scanned ? Json(wal.scan.records) : Json()},
      {"skips", scanned ? Json(wal.scan.skips) : Json()},
      {"damage_offset", wal.damage_offset ? Json(*wal.damage_offset) : Json()},
      {"pid", wal.writer > 0 ? Json(wal.writer) : Json()},
  };
}

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_COMMON_WAL_JSON_H_

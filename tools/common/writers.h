#ifndef PREWAL_TOOLS_COMMON_WRITERS_H_
#define PREWAL_TOOLS_COMMON_WRITERS_H_

#include <vector>

#include "env/core/os/io.h"
#include "tools/common/open_databases.h"

namespace prewal::tools {

struct Writer {
  OpenDatabase database;
  core::FileId directory_id;
};

// The writer of each open database that we can see. After a fork several
// processes have the descriptors, and the LOCK file does not tell which one
// writes. The writer is then the one whose statistics changed last.
std::vector<Writer> FindDatabaseWriters();

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_COMMON_WRITERS_H_

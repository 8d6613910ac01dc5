#ifndef PREWAL_PLUGIN_RELEASE_CHECK_H_
#define PREWAL_PLUGIN_RELEASE_CHECK_H_

namespace prewal {

// Ends the process, with a message and exit code 2, unless its RocksDB is the
// release that this was built for.
void RequireOwnRelease();

}  // namespace prewal

#endif  // PREWAL_PLUGIN_RELEASE_CHECK_H_

#ifndef PREWAL_PLUGIN_REGISTRY_H_
#define PREWAL_PLUGIN_REGISTRY_H_

#include "env/rocksdb/status.h"
#include "rocksdb/utilities/object_registry.h"

namespace prewal {

// Adds "prewal" to `library`, as a FileSystem and as an Env.
void AddFactories(rdb::ObjectLibrary& library);

}  // namespace prewal

#endif  // PREWAL_PLUGIN_REGISTRY_H_

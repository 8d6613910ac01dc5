// Only in a build inside RocksDB's tree, in place of on_load.cc and SIMDe.

#include "env/core/format/crc32c.h"
#include "plugin/registry.h"

namespace ROCKSDB_NAMESPACE::crc32c {
// From util/crc32c.h, which an installed RocksDB does not have.
uint32_t Extend(uint32_t crc, const char* data, size_t bytes);
}  // namespace ROCKSDB_NAMESPACE::crc32c

uint32_t prewal::core::Crc32c(std::string_view bytes) {
  return rdb::crc32c::Extend(0, bytes.data(), bytes.size());
}

// RocksDB's default registry calls this, so no static link can drop it.
extern "C" int prewal_register_plugin(prewal::rdb::ObjectLibrary& library,
                                      const std::string& /*argument*/) {
  prewal::AddFactories(library);
  size_t types = 0;
  return static_cast<int>(library.GetFactoryCount(&types));
}

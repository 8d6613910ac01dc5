// Only in libprewal.so: loading it is all that a host has to do.

#include "prewal/rocksdb.h"

namespace prewal {
namespace {

__attribute__((constructor)) void RegisterOnLoad() { Register(); }

}  // namespace
}  // namespace prewal

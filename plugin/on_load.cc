// Only in libprewal.so: loading it is all that a host has to do.

#include "plugin/release_check.h"
#include "prewal/rocksdb.h"

namespace prewal {
namespace {

__attribute__((constructor)) void RegisterOnLoad() {
  RequireOwnRelease();
  Register();
}

}  // namespace
}  // namespace prewal

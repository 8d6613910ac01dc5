#include "env/core/live/shared_state.h"

#include <sys/mman.h>

#include <new>

namespace prewal::core {

void SharedState::Unmap::operator()(SharedState* state) const {
  munmap(state, sizeof(SharedState));
}

SharedState::Pointer SharedState::Create(const FileId& id, uint64_t end,
                                         Mode mode, bool allow_fallocate) {
  void* memory = mmap(nullptr, sizeof(SharedState), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  return Pointer(new (memory) SharedState(id, end, mode, allow_fallocate));
}

}  // namespace prewal::core

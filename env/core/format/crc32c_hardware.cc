// Nothing else belongs here: any of this file may need a newer processor.

#include "env/core/format/crc32c_loop.h"

namespace prewal::core {

uint32_t Crc32cInHardware(const char* data, size_t bytes) {
  return Crc32cLoop(data, bytes);
}

}  // namespace prewal::core

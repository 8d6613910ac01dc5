#include "env/core/format/crc32c.h"

#include <isa-l/crc.h>

namespace prewal::core {

uint32_t Crc32c(std::string_view bytes) {
  // ISA-L only reads the buffer, and leaves both inversions to its caller.
  auto* data =
      reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
  return ~crc32_iscsi(data, static_cast<int>(bytes.size()), ~uint32_t{0});
}

}  // namespace prewal::core

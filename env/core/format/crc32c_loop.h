#ifndef PREWAL_ENV_CORE_FORMAT_CRC32C_LOOP_H_
#define PREWAL_ENV_CORE_FORMAT_CRC32C_LOOP_H_

#include <simde/x86/sse4.2.h>

#include <cstddef>
#include <cstdint>

namespace prewal::core {

// SIMDe picks x86's instruction, Arm's or plain C by the compiler's flags. So
// this is compiled with and without them, and each file keeps its own copy.
static inline uint32_t Crc32cLoop(const char* data, size_t bytes) {
  uint64_t crc = UINT32_MAX;
  for (; bytes >= sizeof crc; data += sizeof crc, bytes -= sizeof crc) {
    uint64_t word = 0;
    simde_memcpy(&word, data, sizeof word);
    crc = simde_mm_crc32_u64(crc, simde_endian_bswap64_le(word));
  }
  for (; bytes > 0; ++data, --bytes) crc = simde_mm_crc32_u8(crc, *data);
  return ~static_cast<uint32_t>(crc);
}

// The copy that needs a processor with the instruction.
uint32_t Crc32cInHardware(const char* data, size_t bytes);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_FORMAT_CRC32C_LOOP_H_

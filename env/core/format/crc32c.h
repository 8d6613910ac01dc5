#ifndef PREWAL_ENV_CORE_FORMAT_CRC32C_H_
#define PREWAL_ENV_CORE_FORMAT_CRC32C_H_

#include <cstdint>
#include <string_view>

namespace prewal::core {

// CRC32C of at most one log block, in hardware where the processor has it.
uint32_t Crc32c(std::string_view bytes);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_FORMAT_CRC32C_H_

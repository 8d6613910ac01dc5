#include "env/core/format/crc32c.h"

#include "env/core/format/crc32c_loop.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace prewal::core {
namespace {

bool HasCrcInstruction() {
#if defined(__x86_64__)
  unsigned unused = 0;
  unsigned features = 0;
  return __get_cpuid(1, &unused, &unused, &features, &unused) != 0 &&
         (features & bit_SSE4_2) != 0;
#elif defined(__aarch64__)
  return (getauxval(AT_HWCAP) & HWCAP_CRC32) != 0;
#else
  return false;
#endif
}

// Until this is initialised it is false, which is only slower.
const bool has_crc_instruction = HasCrcInstruction();

}  // namespace

uint32_t Crc32c(std::string_view bytes) {
  return has_crc_instruction ? Crc32cInHardware(bytes.data(), bytes.size())
                             : Crc32cLoop(bytes.data(), bytes.size());
}

}  // namespace prewal::core

// libFuzzer's way in; scripts/fuzz builds and runs it.

#include "tests/scan/fuzz_case.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  prewal::test::CheckFuzzCase(
      prewal::test::BuildFuzzCase({reinterpret_cast<const char*>(data), size}));
  return 0;
}

#include "tests/power_cut/real_volume.h"
#include "tests/support/process.h"

namespace prewal::test {
namespace {

class PreloadedSpareTest : public RealVolumeTest {};

TEST_P(PreloadedSpareTest, WalThatIsBornPaddedBehavesAsAnEmptyOne) {
  const RealVolume volume(GetParam());
  std::string output;
  EXPECT_EQ(
      Subprocess({PREWAL_PRELOADED_CALLS, "--gtest_filter=BornPaddedTest.*"},
                 {"LD_PRELOAD=" PREWAL_PRELOAD, "PREWAL_OPTIONS=mode=zeros",
                  "PREWAL_TEST_DIR=" + volume.path()})
          .Wait(&output),
      0)
      << output;
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "OK ] BornPaddedTest.", output);
}

PREWAL_ON_EACH_FILE_SYSTEM(PreloadedSpareTest);

}  // namespace
}  // namespace prewal::test

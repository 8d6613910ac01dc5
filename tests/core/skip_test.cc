// The layout in env/core/format/skip.h.

#include "env/core/format/skip.h"

#include <gtest/gtest.h>

#include "env/core/format/log_format.h"
#include "tests/support/log_builder.h"

namespace prewal::core {
namespace {

using test::LogBuilder;

std::string Fragment(uint8_t type, std::string_view payload) {
  return LogBuilder().AddUnsplit(type, payload);
}

std::string EmptyMiddles(size_t count) {
  std::string bytes;
  for (size_t i = 0; i < count; ++i) bytes += Fragment(3, "");
  return bytes;
}

std::string Block(std::string bytes) {
  bytes.resize(kBlockBytes);
  return bytes;
}

void ExpectStretched(uint64_t offset, const std::string& replaced,
                     const std::string& expected) {
  for (size_t bytes = 0; bytes < replaced.size(); ++bytes) {
    EXPECT_FALSE(Stretch(offset, replaced.substr(0, bytes))) << bytes;
  }
  for (const std::string& bytes : {replaced, replaced + "later bytes"}) {
    const Stretched result = Stretch(offset, bytes).value_or(Stretched{});
    EXPECT_EQ(result.replaced_bytes, replaced.size());
    EXPECT_TRUE(result.bytes == expected);
  }
}

TEST(StretchTest, WholeRecordEndsWhereItWouldHave) {
  ExpectStretched(5 * kBlockBytes + 100, Fragment(1, "twelve bytes"),
                  Block(Fragment(2, "twelv") + EmptyMiddles(4679)) +
                      EmptyMiddles(15) + Fragment(4, "e bytes"));
}

TEST(StretchTest, FirstFragmentGoesOnAsAMiddle) {
  ExpectStretched(kBlockBytes - 10, Fragment(2, "abc"),
                  Block(Fragment(2, "ab") + EmptyMiddles(4679)) +
                      EmptyMiddles(4680) + Fragment(3, "c"));
}

TEST(StretchTest, EmptyFirstFragmentNeedsOneBlock) {
  ExpectStretched(kBlockBytes - 7, Fragment(2, ""),
                  Block(Fragment(2, "") + EmptyMiddles(4680)));
}

TEST(StretchTest, RecordAtABlocksStartIsStretchedToo) {
  for (size_t trailer_bytes = 0; trailer_bytes < 11; ++trailer_bytes) {
    ExpectStretched(
        kBlockBytes - trailer_bytes,
        std::string(trailer_bytes, '\0') + Fragment(1, "record"),
        Block(Fragment(2, "") + EmptyMiddles(4680)) + Fragment(4, "record"));
  }
}

TEST(StretchTest, MetadataGetsABlockToItself) {
  ExpectStretched(87, Fragment(10, "stamps") + Fragment(1, "twelve bytes"),
                  Block(Fragment(10, "stamps")) +
                      Block(Fragment(2, "twelv") + EmptyMiddles(4679)) +
                      EmptyMiddles(15) + Fragment(4, "e bytes"));
}

TEST(SkipMatcherTest, KnowsTheOffsetThatARecordWasStretchedFrom) {
  const auto matches = [](uint64_t offset, std::string_view bytes) {
    SkipMatcher matcher(offset);
    return !matcher.AddBlock(bytes.substr(0, kBlockBytes)) &&
           matcher.AddBlock(bytes.substr(kBlockBytes));
  };
  const std::string record = Fragment(1, "twelve bytes");
  for (uint64_t offset = 0; offset + record.size() <= kBlockBytes; ++offset) {
    const Stretched result = Stretch(offset, record).value_or(Stretched{});
    ASSERT_EQ(result.bytes.size(), kBlockBytes + offset + record.size());
    ASSERT_TRUE(matches(offset, result.bytes)) << offset;
    ASSERT_FALSE(matches(offset + 1, result.bytes)) << offset;
    ASSERT_FALSE(matches(offset + 7, result.bytes)) << offset;
    ASSERT_FALSE(offset >= 7 && matches(offset - 7, result.bytes)) << offset;
  }
}

}  // namespace
}  // namespace prewal::core

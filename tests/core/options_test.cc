#include "env/core/policy/options.h"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include "env/core/os/units.h"
#include "env/core/policy/text.h"
#include "tests/support/files.h"

namespace prewal::core {
namespace {

TEST(SizeTest, ReadsSizesAsPeopleTypeThem) {
  for (const char* text : {"64M", "64MB", "64MiB", "64m", "64 mb", " 64Mi\r\n",
                           "65536k", "67108864", "67108864B", "0.0625G"}) {
    EXPECT_EQ(ParseSize(text), 64 * kMiB) << text;
  }
  EXPECT_EQ(ParseSize("1.5G"), 1536 * kMiB);
  EXPECT_EQ(ParseSize("0"), 0U);
}

TEST(SizeTest, RefusesAllElse) {
  for (const char* text :
       {"", "M", "-1", "-64M", "+1", "64X", "64MM", "64M1", "1,024", "1.024",
        "1..5M", "1.M", ".5M", "0x10", "1e6", "6 4M", "18446744073709551616",
        "17179869184G", "9999999999T"}) {
    EXPECT_EQ(ParseSize(text), std::nullopt) << text;
  }
}

TEST(OptionsTest, TakesAnyLetterCaseAndSpacing) {
  Options options;
  std::string error;
  ASSERT_TRUE(ParseOptions(
      "ID=Prewal; Mode = ZEROS ;PREALLOC_BYTES=64mb;;guard_readers=False;",
      &options, &error))
      << error;
  EXPECT_EQ(FormatOptions(options),
            "mode=zeros;prealloc_bytes=64M;max_flush_bytes=" +
                FormatSize(Options().max_flush_bytes) + ";guard_readers=false");
}

TEST(OptionsTest, ErrorsNameTheOptionAndWhatIsAllowed) {
  const std::pair<const char*, const char*> cases[] = {
      {"mode=fast", "'fast' for mode: expected auto, zeros, fallocate"},
      {"mode=", "'' for mode: expected"},
      {"prealloc_bytes=-1", "'-1' for prealloc_bytes: expected a size from 0"},
      {"prealloc_bytes=1T", "'1T' for prealloc_bytes: expected a size from 0"},
      {"max_flush_bytes=0", "for max_flush_bytes: expected a size from 1"},
      {"guard_readers=maybe", "for guard_readers: expected true or false"},
      {"metrics_file=db.prom", "for metrics_file: expected a regular file's"},
      {"log_file=/var/log/", "for log_file: expected a file's absolute path"},
      {"mode=off;window=1M", "option 'window': expected one of mode, prealloc"},
  };
  for (const auto& [text, message] : cases) {
    Options options;
    std::string error;
    EXPECT_FALSE(ParseOptions(text, &options, &error)) << text;
    EXPECT_PRED_FORMAT2(testing::IsSubstring, message, error);
    EXPECT_EQ(FormatOptions(options), FormatOptions(Options()));
  }
}

void ExpectRefused(const std::string& text, const char* cause) {
  Options options;
  std::string error;
  EXPECT_FALSE(ParseOptions(text, &options, &error)) << text;
  EXPECT_PRED_FORMAT2(testing::IsSubstring, cause, error) << text;
}

TEST(OptionsTest, WrongSeparatorIsNamed) {
  for (const std::string first :
       {"log_file=/o.txt", "metrics_file=/o.txt", "log_file=", "mode=off",
        "prealloc_bytes=1M", "id=prewal", "prewal"}) {
    for (const char* separator :
         {",", ", ", " ", "\t", "\n", "\r\n", "&", ":"}) {
      for (const char* second :
           {"mode=off", "Mode = of", "id=prewal", "metrics_file=/m.prom"}) {
        ExpectRefused(first + separator + second, "only ';' separates");
      }
    }
  }
  ExpectRefused("mode=off,", "only ';' separates");
  ExpectRefused("log_file=/o.txt\nmod=off", "only ';' separates");
}

TEST(OptionsTest, NameWithoutAValueIsNamed) {
  for (const char* text : {"log_file", "metrics_file;",
                           "mode=off;guard_readers", "mode off", "off"}) {
    ExpectRefused(text, "has no '='");
  }
}

TEST(OptionsTest, QuotesAreNamed) {
  for (const char* text :
       {"\"mode=off\"", "'id=prewal;mode=off'", "mode='off'",
        "log_file=\"/o.txt\"", "\"prewal\"", "id='prewal'"}) {
    ExpectRefused(text, "remove the quotes");
  }
}

TEST(OptionsTest, OddPathsWork) {
  const test::ScratchDir dir;
  ASSERT_EQ(mkdir((dir / "run,mode=off").c_str(), 0700), 0);
  for (const char* name :
       {"a,b.txt", "my log", "a,b=c", "mode=off", "it's", "a, mode",
        "a,my_mode=off", "run,mode=off/o.txt", "missing/o.txt"}) {
    Options options;
    std::string error;
    EXPECT_TRUE(ParseOptions("log_file=" + dir / name + "\r\n;\nmode=off\n",
                             &options, &error))
        << error;
    EXPECT_EQ(options.log_file, dir / name);
    EXPECT_TRUE(ParseOptions("log_file=", &options, &error)) << error;
    EXPECT_EQ(options.log_file, "");
  }
}

TEST(OptionsTest, ValidatesAStruct) {
  Options options;
  std::string error;
  EXPECT_TRUE(ValidateOptions(options, &error));
  options.prealloc_bytes = UINT64_MAX;
  EXPECT_FALSE(ValidateOptions(options, &error));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "prealloc_bytes", error);
}

}  // namespace
}  // namespace prewal::core

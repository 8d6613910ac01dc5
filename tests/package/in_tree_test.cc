// plugin/in_tree.cc, which takes the place of SIMDe in this program.

#include "env/core/format/crc32c.h"
#include "rocksdb/convenience.h"
#include "rocksdb/utilities/object_registry.h"
#include "tests/support/test_db.h"

extern "C" int prewal_register_plugin(prewal::rdb::ObjectLibrary& library,
                                      const std::string& argument);

namespace prewal::test {
namespace {

TEST(InTreeTest, UsesRocksDbsChecksum) {
  EXPECT_EQ(core::Crc32c("123456789"), 0xe3069283);
}

TEST(InTreeTest, RegistersInTheLibraryThatItIsGiven) {
  rdb::ConfigOptions config;
  config.registry->RegisterPlugin("prewal", prewal_register_plugin);
  std::shared_ptr<rdb::FileSystem> fs;
  ASSERT_OK(rdb::FileSystem::CreateFromString(config, "prewal", &fs));
  ASSERT_NE(fs, nullptr);
  EXPECT_STREQ(fs->Name(), "prewal");
}

}  // namespace
}  // namespace prewal::test

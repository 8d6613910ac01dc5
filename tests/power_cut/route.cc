#include "tests/power_cut/route.h"

#include "tests/support/process.h"

namespace prewal::test {
namespace {

constexpr std::string_view kPreload = PREWAL_PRELOAD;  // Empty if not built.

std::string PreloadSetting() { return "LD_PRELOAD=" + std::string(kPreload); }

}  // namespace

std::vector<std::string> Route::WriterCommand(const std::string& directory,
                                              const Workload& workload) const {
  std::vector<std::string> words = workload.ToWords();
  words.insert(words.begin(), {PREWAL_TEST_ENGINE, engine, "write", directory});
  if (uses_preload) {
    words.insert(words.begin(), {PreloadSetting(),
                                 "PREWAL_OPTIONS=" + workload.plugin_options});
  }
  return words;
}

Recovery Route::Recover(const std::string& directory, Opening opening) const {
  if (!uses_preload || !opening.has_plugin) {
    return EngineNamed(engine).recover(directory, opening);
  }
  // The preload seals what it reads.
  const ScratchDir copy(ScratchDir::Medium::kMemoryIfPossible);
  SnapshotDirectory(directory, copy.path());
  Subprocess reader({PREWAL_TEST_ENGINE, engine, "recover", copy.path(),
                     opening.is_strict ? "strict" : "default"},
                    {PreloadSetting()});
  Recovery recovery;
  recovery.prefix_keys = std::stoll(reader.ReadLine().value());
  recovery.stray_key = reader.ReadLine().value();
  recovery.refusal = reader.ReadLine().value();
  EXPECT_EQ(reader.Wait(), 0);
  return recovery;
}

std::vector<Route> AllRoutes() {
  std::vector<Route> routes;
  for (const bool uses_preload : {false, true}) {
    if (uses_preload && kPreload.empty()) break;
    routes.push_back({"rocksdb", uses_preload});
#ifdef PREWAL_WITH_LEVELDB
    routes.push_back({"leveldb", uses_preload});
#endif
  }
  return routes;
}

}  // namespace prewal::test

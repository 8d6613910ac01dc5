#include "tests/power_cut/route.h"

#include <cstdlib>
#include <string_view>

namespace prewal::test {
namespace {

// Empty if not built.
constexpr std::string_view kPreloadPath = PREWAL_PRELOAD;
constexpr std::string_view kLevelDbProgram = PREWAL_TEST_LEVELDB;

}  // namespace

std::string Route::Name() const {
  constexpr const char* kKinds[] = {"stock", "plugin", "preload"};
  return std::string(engine == Engine::kRocksDb ? "rocksdb_" : "leveldb_") +
         kKinds[static_cast<int>(kind)];
}

std::vector<Strictness> Route::Modes() const {
  if (engine == Engine::kLevelDb) {
    return {Strictness::kLenient, Strictness::kParanoid};
  }
  return {Strictness::kPointInTime, Strictness::kTolerateTail,
          Strictness::kAbsolute, Strictness::kSkipAny};
}

std::vector<std::string> Route::Program(bool is_preloaded) const {
  std::vector<std::string> words;
  if (is_preloaded) {
    const char* other = std::getenv("PREWAL_PRELOAD");
    words.push_back("LD_PRELOAD=" +
                    std::string(other != nullptr ? other : kPreloadPath));
  }
  words.emplace_back(engine == Engine::kRocksDb ? PREWAL_TEST_ROCKSDB
                                                : kLevelDbProgram);
  return words;
}

std::vector<Route> AllRoutes() {
  std::vector<Route> routes;
  for (const auto engine : {Route::Engine::kRocksDb, Route::Engine::kLevelDb}) {
    if (engine == Route::Engine::kLevelDb && kLevelDbProgram.empty()) break;
    routes.push_back({engine, Route::Kind::kStock});
    routes.push_back({engine, Route::Kind::kPlugin});
    if (!kPreloadPath.empty())
      routes.push_back({engine, Route::Kind::kPreload});
  }
  return routes;
}

}  // namespace prewal::test

#ifndef PREWAL_TESTS_POWER_CUT_ROUTE_H_
#define PREWAL_TESTS_POWER_CUT_ROUTE_H_

#include <string>
#include <vector>

#include "tests/power_cut/recovery.h"

namespace prewal::test {

// An engine, and a way of putting prewal under it.
struct Route {
  enum class Engine { kRocksDb, kLevelDb };
  // kStock is the control: it writes without prewal, and what it leaves is then
  // opened like kPlugin's.
  enum class Kind { kStock, kPlugin, kPreload };

  std::string Name() const;

  // The engine's modes, its default first.
  std::vector<Strictness> Modes() const;

  // The start of a command that runs engine_main.cc. $PREWAL_PRELOAD names
  // another build's preload.
  std::vector<std::string> Program(bool is_preloaded) const;

  Engine engine;
  Kind kind;
};

// Those that this build has.
std::vector<Route> AllRoutes();

}  // namespace prewal::test

#endif  // PREWAL_TESTS_POWER_CUT_ROUTE_H_

#ifndef PREWAL_TESTS_POWER_CUT_ROUTE_H_
#define PREWAL_TESTS_POWER_CUT_ROUTE_H_

#include <ostream>
#include <string>
#include <vector>

#include "tests/power_cut/engine.h"
#include "tests/power_cut/workload.h"

namespace prewal::test {

// An engine, and a way of putting prewal under it.
struct Route {
  std::string engine;
  bool uses_preload = false;

  std::string Name() const { return engine + (uses_preload ? "_preload" : ""); }

  // A program that prints "opened", and then "ok" for each write that the
  // engine acknowledges, in order. Anything else that it prints is a complaint.
  std::vector<std::string> WriterCommand(const std::string& directory,
                                         const Workload& workload) const;

  // Changes nothing.
  Recovery Recover(const std::string& directory, Opening opening) const;
};

inline void PrintTo(const Route& route, std::ostream* out) {
  *out << route.Name();
}

// Those that this build has.
std::vector<Route> AllRoutes();

}  // namespace prewal::test

#endif  // PREWAL_TESTS_POWER_CUT_ROUTE_H_

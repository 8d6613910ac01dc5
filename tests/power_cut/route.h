#ifndef PREWAL_TESTS_POWER_CUT_ROUTE_H_
#define PREWAL_TESTS_POWER_CUT_ROUTE_H_

#include <cstdint>
#include <string>
#include <vector>

namespace prewal::test {

// What one way of opening a crashed database found in it.
struct Recovery {
  std::string name;
  bool has_plugin = false;
  // Whether it refuses damage that the engine's default would cut off.
  bool is_strict = false;

  std::string refusal;      // Empty if it opened.
  int64_t prefix_keys = 0;  // All keys below this are there, with their values.
  std::string stray_key;    // The first key after the prefix, if there is one.
};

// An engine, and a way of putting prewal under it.
class Route {
 public:
  virtual ~Route() = default;

  // A program that takes a directory and then Workload::ToWords. It prints
  // "opened", and then "ok" for each write that the engine acknowledges, in
  // order. Anything else that it prints is a complaint.
  virtual std::vector<std::string> WriterCommand() const = 0;

  // Opens the database in each way that must work, and changes nothing. The
  // first is the way that the writer opens it.
  virtual std::vector<Recovery> Recover(const std::string& directory) const = 0;
};

const Route& RocksDbRoute();

}  // namespace prewal::test

#endif  // PREWAL_TESTS_POWER_CUT_ROUTE_H_

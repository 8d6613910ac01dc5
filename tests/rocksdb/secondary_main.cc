// usage: test_secondary stock|prewal DB
// For each line of input, catches up with the primary and prints its key count.

#include <iostream>

#include "tests/support/test_db.h"

int main(int argc, char** argv) {
  namespace test = prewal::test;
  if (argc != 3) return 2;
  const test::Db db = test::OpenSecondary(std::string(argv[1]) == "stock"
                                              ? test::StockOptions()
                                              : test::PluginOptions(),
                                          argv[2]);
  for (std::string line; std::getline(std::cin, line);) {
    if (const auto status = db->TryCatchUpWithPrimary(); !status.ok()) {
      std::cout << status.ToString() << std::endl;
      return 1;
    }
    std::cout << test::CountPrefix(db.get()) << std::endl;
  }
  return 0;
}

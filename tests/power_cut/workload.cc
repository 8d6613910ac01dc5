#include "tests/power_cut/workload.h"

#include "env/core/os/units.h"

namespace prewal::test {
namespace {

using core::kKiB;
using core::kMiB;

constexpr size_t kSettingWords = 5;

template <typename T>
T Pick(std::mt19937_64& random, std::initializer_list<T> choices) {
  return choices.begin()[random() % choices.size()];
}

void AddRun(std::mt19937_64& random, uint64_t count, uint64_t max_bytes,
            bool sync, Workload* workload) {
  while (count-- > 0) {
    workload->writes.push_back({100 + random() % max_bytes, sync});
  }
}

}  // namespace

Workload Workload::Draw(std::mt19937_64& random) {
  Workload workload;
  const std::string mode =
      Pick(random, {"auto", "auto", "zeros", "zeros", "fallocate", "sparse"});
  workload.plugin_options = "mode=" + mode + ";prealloc_bytes=" +
                            Pick(random, {"0", "0", "0", "100K", "1M", "4M"});
  workload.write_buffer_bytes =
      Pick(random, {64 * kKiB, 256 * kKiB, kMiB, 16 * kMiB});
  workload.allow_fallocate = random() % 4 != 0;
  workload.closes = random() % 2 == 0;

  if (mode == "auto") AddRun(random, 34, 500, true, &workload);  // Its warm-up.
  for (uint64_t runs = 2 + random() % 4; runs > 0; --runs) {
    const uint64_t kind = random() % 10;
    if (kind < 5) {
      AddRun(random, 1 + random() % 20,
             Pick<uint64_t>(random, {1, 3 * kKiB, 8 * kKiB, 40 * kKiB}), true,
             &workload);
    } else if (kind < 8) {
      AddRun(random, 1 + random() % 30,
             Pick<uint64_t>(random, {300, 5 * kKiB, 100 * kKiB}), false,
             &workload);
    } else {
      const uint64_t max_bytes = Pick(random, {300 * kKiB, kMiB, 5 * kMiB});
      AddRun(random, 1, max_bytes, random() % 4 != 0, &workload);
    }
  }
  AddRun(random, 1, 3 * kKiB, true, &workload);
  return workload;
}

std::vector<std::string> Workload::ToWords() const {
  std::vector<std::string> words = {
      plugin_options, std::to_string(write_buffer_bytes),
      allow_fallocate ? "fallocate" : "no-fallocate", closes ? "close" : "exit",
      std::to_string(first_key)};
  for (const Write& write : writes) {
    words.push_back(std::to_string(write.value_bytes) +
                    (write.sync ? "s" : ""));
  }
  return words;
}

Workload Workload::FromWords(const std::vector<std::string>& words) {
  Workload workload;
  workload.plugin_options = words.at(0);
  workload.write_buffer_bytes = std::stoull(words.at(1));
  workload.allow_fallocate = words.at(2) == "fallocate";
  workload.closes = words.at(3) == "close";
  workload.first_key = std::stoll(words.at(4));
  for (size_t i = kSettingWords; i < words.size(); ++i) {
    workload.writes.push_back({std::stoull(words[i]), words[i].back() == 's'});
  }
  return workload;
}

}  // namespace prewal::test

// usage: test_rocksdb_writer DB WORKLOAD...
// The writer of RocksDbRoute. route.h says what it prints.

#include <sys/prctl.h>
#include <unistd.h>

#include <iostream>

#include "tests/power_cut/workload.h"
#include "tests/support/test_db.h"

namespace prewal::test {
namespace {

void Run(const std::string& directory, const Workload& workload) {
  rdb::Options options = PluginOptions(workload.plugin_options);
  options.write_buffer_size = workload.write_buffer_bytes;
  options.allow_fallocate = workload.allow_fallocate;
  const Db db = Open(options, directory);
  std::cout << "opened" << std::endl;

  int64_t key = workload.first_key;
  for (const Workload::Write& write : workload.writes) {
    rdb::Status status = Put(db.get(), key, write.value_bytes, write.sync);
    // A disk that has failed once may work again.
    if (!status.ok() && db->Resume().ok()) {
      status = Put(db.get(), key, write.value_bytes, write.sync);
    }
    if (!status.ok()) {
      std::cout << status.ToString() << std::endl;
      _exit(1);
    }
    std::cout << "ok" << std::endl;
    ++key;
  }
  if (!workload.closes) _exit(0);
}

}  // namespace
}  // namespace prewal::test

int main(int argc, char** argv) try {
  if (argc < 2) throw std::runtime_error("expected a directory and a workload");
  // A RocksDB with assertions may abort when its disk fails: leave no core.
  prctl(PR_SET_DUMPABLE, 0);
  prewal::test::Run(argv[1],
                    prewal::test::Workload::FromWords({argv + 2, argv + argc}));
  return 0;
} catch (const std::exception& exception) {
  std::cout << exception.what() << std::endl;
  return 1;
}

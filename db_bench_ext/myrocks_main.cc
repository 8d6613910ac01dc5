#include <gflags/gflags.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <fstream>
#include <memory>
#include <sstream>
#include <thread>

#include "db_bench_ext/harness/activity.h"
#include "db_bench_ext/harness/program.h"
#include "db_bench_ext/harness/shell.h"
#include "env/core/os/paths.h"
#include "tools/common/executable.h"
#include "tools/common/failure.h"
#include "tools/measure/interruptions.h"

DEFINE_string(mariadbd, "/usr/sbin/mariadbd", "The unmodified server to run");
DEFINE_uint64(commits, 1000, "Single-row transactions in each repetition");
DEFINE_string(options, "", "prewal's options");

namespace prewal::bench {
namespace {

using Words = std::vector<std::string>;

// A private MariaDB with MyRocks, which listens only on a Unix socket.
class Server {
 public:
  Server(const std::string& directory, bool uses_preload, const Words& flags)
      : directory_(directory), uses_preload_(uses_preload) {
    tools::Check(mkdir(directory.c_str(), 0700) != 0 ? errno : 0, "create",
                 directory);
    Words words = {FLAGS_mariadbd,
                   "--no-defaults",
                   "--skip-networking",
                   "--skip-grant-tables",
                   "--skip-innodb",
                   "--plugin-load-add=ha_rocksdb",
                   "--default-storage-engine=rocksdb",
                   "--rocksdb-flush-log-at-trx-commit=1"};
    if (geteuid() == 0) words.emplace_back("--user=root");
    words.insert(words.end(), flags.begin(), flags.end());
    words.insert(words.end(), {"--datadir=" + directory, Socket()});
    if (uses_preload) {
      words.insert(
          words.begin(),
          {"env", "LD_PRELOAD=" + tools::FindLibrary("libprewal_preload.so"),
           "PREWAL_OPTIONS=" + FLAGS_options +
               ";log_file=" + core::Resolved(directory) + "/prewal.txt"});
    }
    // The shell stops the server when its input closes, however we end.
    const std::string script = CommandLine(words) + " >" +
                               CommandLine({directory + "/server.txt"}) +
                               " 2>&1 & trap '' INT; read -r _; kill $!; wait";
    process_.reset(popen(script.c_str(), "we"));
    AwaitStart();
    Query(
        "CREATE DATABASE d; CREATE TABLE d.t (id BIGINT PRIMARY KEY, "
        "at DATETIME(6), value VARCHAR(100)) ENGINE=ROCKSDB;");
  }

  std::string Version() const {
    const std::string version = Query("SELECT VERSION();");
    return version.substr(0, version.find_first_of("-\n"));
  }

  // One client commits in a loop. Each row notes the time, so the gap between
  // two rows is one round trip with its commit.
  Sample Run() {
    const uint64_t first_id = next_id_;
    std::string statements;
    for (; next_id_ <= first_id + FLAGS_commits; ++next_id_) {
      statements += "INSERT INTO d.t VALUES (" + std::to_string(next_id_) +
                    ", NOW(6), REPEAT('v', 100));\n";
    }
    std::istringstream times(
        Query(statements +
              "SELECT UNIX_TIMESTAMP(at) * 1000000 FROM d.t WHERE id >= " +
              std::to_string(first_id) + " ORDER BY id;"));
    double first_micros = 0;
    times >> first_micros;
    double last_micros = first_micros;
    std::vector<double> latencies_micros;
    for (double micros = 0; times >> micros; last_micros = micros) {
      latencies_micros.push_back(micros - last_micros);
    }
    Sample sample = SampleOf(latencies_micros, last_micros - first_micros);
    if (uses_preload_) {
      sample.presized_share = ProveByLog(Contents("prewal.txt"));
    }
    return sample;
  }

 private:
  std::string Socket() const { return "--socket=" + directory_ + "/s"; }

  std::string Contents(const char* name) const {
    std::ostringstream text;
    text << std::ifstream(directory_ + "/" + name).rdbuf();
    return text.str();
  }

  std::string Query(const std::string& sql) const {
    const std::string path = directory_ + "/query.txt";
    std::ofstream(path) << sql;
    return RunCommand({"sh", "-c",
                       R"(exec mariadb --no-defaults -N "$0" <"$1")", Socket(),
                       path});
  }

  void AwaitStart() const {
    for (int attempt = 0; attempt < 300; ++attempt) {
      ThrowIfInterrupted();
      const std::string log = Contents("server.txt");
      if (log.find("ready for connections") != std::string::npos) return;
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
    throw std::runtime_error(
        "MariaDB did not start; are mariadb-server and mariadb-plugin-rocksdb "
        "installed?\n" +
        Contents("server.txt"));
  }

  std::string directory_;
  bool uses_preload_;
  std::unique_ptr<FILE, int (*)(FILE*)> process_{nullptr, pclose};
  uint64_t next_id_ = 0;
};

Subject Run(Session* session, const Words& server_flags) {
  if (FLAGS_commits == 0) throw std::runtime_error("--commits must not be 0");
  PrewalOptionsOf("auto", FLAGS_options);
  const std::string directory = core::Resolved(session->method().directory);
  Server stock(directory + "/a", false, server_flags);
  Server control(directory + "/b", false, server_flags);
  Server preloaded(directory + "/c", true, server_flags);
  session->Compare("MyRocks, one client",
                   {{"stock", [&] { return stock.Run(); }},
                    {"stock_again", [&] { return control.Run(); }},
                    {"preload", [&] { return preloaded.Run(); }}});
  return {
      "MariaDB " + stock.Version() + " with MyRocks",
      "Each commit inserts one row" +
          (server_flags.empty() ? "."
                                : ", with " + CommandLine(server_flags) + ".")};
}

}  // namespace
}  // namespace prewal::bench

int main(int argc, char** argv) {
  return prewal::bench::RunProgram(
      argc, argv,
      "usage: prewal_myrocks_bench --dir=DIR [FLAG...] [-- SERVER_FLAG...]\n"
      "Compares MariaDB's MyRocks without and with the preload, on private\n"
      "servers that it starts and stops.",
      __FILE__, prewal::bench::Run);
}

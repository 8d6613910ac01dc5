// A real server whose replication feed reads the live WAL. $PREWAL_KVROCKS
// names the program; .ci/run installs it.

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <sstream>

#include "env/core/os/io.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace prewal::test {
namespace {

sockaddr_in Loopback(uint16_t port) {
  return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
}

uint16_t FreePort() {
  const core::ScopedFd probe(socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address = Loopback(0);
  socklen_t bytes = sizeof address;
  EXPECT_EQ(bind(probe.get(), reinterpret_cast<sockaddr*>(&address), bytes), 0);
  getsockname(probe.get(), reinterpret_cast<sockaddr*>(&address), &bytes);
  return ntohs(address.sin_port);
}

class Kvrocks {
 public:
  Kvrocks(const std::string& settings,
          const std::vector<std::string>& environment) {
    WriteFile(dir_ / "conf", "bind 127.0.0.1\nport " + std::to_string(port_) +
                                 "\nworkers 1\ndir " + dir_.path() + "\n" +
                                 settings);
    server_.emplace(std::vector<std::string>{std::getenv("PREWAL_KVROCKS"),
                                             "-c", dir_ / "conf"},
                    environment);
    EXPECT_TRUE(Eventually([&] { return Connect(); }));
  }
  Kvrocks(const Kvrocks&) = delete;
  ~Kvrocks() {
    if (replies_ != nullptr) static_cast<void>(fclose(replies_));
  }

  uint16_t port() const { return port_; }
  std::string ArchivePath() const { return dir_ / "db/archive"; }

  // The reply's text.
  std::string Ask(const std::string& command) {
    const std::string line = command + "\r\n";
    send(fileno(replies_), line.data(), line.size(), MSG_NOSIGNAL);
    char head[200] = "";
    if (fgets(head, sizeof head, replies_) == nullptr || head[0] != '$' ||
        head[1] == '-') {
      return head;
    }
    std::string text(std::stoul(head + 1) + 2, '\0');
    EXPECT_EQ(fread(text.data(), 1, text.size(), replies_), text.size());
    return text.substr(0, text.size() - 2);
  }

  int Stop() {
    kill(server_->pid(), SIGTERM);
    return server_->Wait();
  }

 private:
  bool Connect() {
    core::ScopedFd connection(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const sockaddr_in address = Loopback(port_);
    if (connect(connection.get(), reinterpret_cast<const sockaddr*>(&address),
                sizeof address) != 0) {
      return false;
    }
    replies_ = fdopen(connection.Release(), "r");
    return true;
  }

  const ScratchDir dir_;
  const uint16_t port_ = FreePort();
  std::optional<Subprocess> server_;
  FILE* replies_ = nullptr;
};

// The sum of the samples whose line starts with `name` and holds `label`.
double SumOfSamples(const std::string& metrics, const std::string& name,
                    const std::string& label) {
  std::istringstream lines(metrics);
  double sum = 0;
  for (std::string line; std::getline(lines, line);) {
    if (line.rfind(name, 0) == 0 && line.find(label) != std::string::npos) {
      sum += std::stod(line.substr(line.rfind(' ')));
    }
  }
  return sum;
}

TEST(KvrocksTest, ReplicaGetsEveryKeyAndLeavesTheSyncsPresized) {
  if (std::getenv("PREWAL_KVROCKS") == nullptr)
    GTEST_SKIP() << "set PREWAL_KVROCKS";
  constexpr int kKeys = 6000;
  const auto value = [](int key) {
    return std::string(1000, static_cast<char>('a' + key % 26));
  };
  const ScratchDir dir;
  // A named mode, so that the share does not depend on this disk's timing.
  Kvrocks primary(
      "rocksdb.write_options.sync yes\nrocksdb.write_buffer_size 1\n",
      {"LD_PRELOAD=" PREWAL_PRELOAD,
       "PREWAL_OPTIONS=mode=zeros;metrics_file=" + dir / "db.prom"});
  Kvrocks replica("slaveof 127.0.0.1 " + std::to_string(primary.port()) + "\n",
                  {});
  ASSERT_EQ(primary.Ask("SET first 1"), "+OK\r\n");
  ASSERT_TRUE(Eventually([&] { return replica.Ask("GET first") == "1"; }));

  for (int key = 0; key < kKeys; ++key) {
    ASSERT_EQ(primary.Ask("SET " + std::to_string(key) + " " + value(key)),
              "+OK\r\n");
  }
  for (int key = 0; key < kKeys; ++key) {
    ASSERT_TRUE(Eventually([&] {
      return replica.Ask("GET " + std::to_string(key)) == value(key);
    })) << key;
  }
  EXPECT_GE(WalsIn(primary.ArchivePath()).size(), 3U);
  ASSERT_EQ(primary.Stop(), 0);
  const std::string metrics = ReadFile(dir / "db.prom");
  const double syncs = SumOfSamples(metrics, "prewal_syncs_total", "");
  EXPECT_GE(syncs, kKeys);
  EXPECT_GE(SumOfSamples(metrics, "prewal_syncs_total", "\"presized\""),
            0.95 * syncs)
      << metrics;
  EXPECT_EQ(SumOfSamples(metrics, "prewal_lease_breaks_total", ""), 0);
}

}  // namespace
}  // namespace prewal::test

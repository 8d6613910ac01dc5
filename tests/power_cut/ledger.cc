#include "tests/power_cut/ledger.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/power_cut/system_call.h"

namespace prewal::test {

std::shared_ptr<Ledger> MapLedger(const std::string& path) {
  const int fd = Must(open(path.c_str(), O_RDWR | O_CREAT, 0600), "the ledger");
  Must(ftruncate(fd, sizeof(Ledger)), "sizing the ledger");
  void* const memory =
      mmap(nullptr, sizeof(Ledger), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  Must(memory == MAP_FAILED ? -1 : close(fd), "mapping the ledger");
  return {static_cast<Ledger*>(memory),
          [](Ledger* ledger) { munmap(ledger, sizeof(Ledger)); }};
}

}  // namespace prewal::test

#include "tests/power_cut/loop_disk.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/loop.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <stdexcept>

#include "tests/power_cut/mount_namespace.h"
#include "tests/power_cut/system_call.h"

namespace prewal::test {
namespace {

void MustOpen(const std::string& path, core::ScopedFd* fd) {
  if (const core::Errno error = fd->Open(path, O_RDWR)) {
    throw std::runtime_error(path + ": " + core::ErrnoText(error));
  }
}

}  // namespace

LoopDisk::LoopDisk(uint64_t size_bytes)
    : server_({PREWAL_TEST_FUSE_DISK, std::to_string(size_bytes),
               OriginalMountNamespace()}) {
  core::ScopedFd file;
  MustOpen(server_.ReadLine().value_or("the disk's server"), &file);
  core::ScopedFd control;
  MustOpen("/dev/loop-control", &control);
  loop_config config{};
  config.fd = file.get();
  config.info.lo_flags = LO_FLAGS_AUTOCLEAR;
  while (true) {
    path_ = "/dev/loop" +
            std::to_string(Must(ioctl(control.get(), LOOP_CTL_GET_FREE),
                                "finding a free loop device"));
    MustOpen(path_, &device_);
    if (ioctl(device_.get(), LOOP_CONFIGURE, &config) == 0) return;
    // EBUSY: another process was quicker.
    if (errno != EBUSY) Must(-1, "attaching a loop device");
    close(device_.Release());
  }
}

uint64_t LoopDisk::Ask(const std::string& command) {
  server_.WriteLine(command);
  const auto answer = server_.ReadLine();
  if (!answer) throw std::runtime_error("the disk's server has died");
  return std::stoull(*answer);
}

void LoopDisk::Plan(const FaultPlan& plan) {
  Ask("plan " + std::to_string(plan.cut_at_flush) + " " +
      std::to_string(plan.fail_at_write) + " " +
      std::to_string(plan.failed_writes));
}

bool LoopDisk::CutPower() { return Ask("cut") > 0; }

void LoopDisk::RestorePower(uint64_t seed) {
  // The device's page cache must go, and while it cannot be written back.
  Must(ioctl(device_.get(), BLKFLSBUF, 0), "dropping the device's cache");
  Ask("restore " + std::to_string(seed));
}

}  // namespace prewal::test

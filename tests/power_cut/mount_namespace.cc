#include "tests/power_cut/mount_namespace.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <cstdlib>
#include <stdexcept>

#include "env/core/os/io.h"
#include "tests/power_cut/system_call.h"

namespace prewal::test {
namespace {

// Covered by a private tmpfs, so that not even a mount point is left behind.
constexpr char kMountPointParent[] = "/dev/shm";

struct PrivateNamespace {
  PrivateNamespace() noexcept {
    error = original.Open("/proc/self/ns/mnt", O_RDONLY);
    if (error == 0 &&
        (unshare(CLONE_NEWNS) != 0 ||
         mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
         mount("tmpfs", kMountPointParent, "tmpfs", 0, nullptr) != 0)) {
      error = errno;
    }
  }

  core::ScopedFd original;
  core::Errno error = 0;
};

// Before main, because unshare leaves a process's other threads behind.
const PrivateNamespace private_namespace;

}  // namespace

std::string WhyNoRealDisks() {
  if (private_namespace.error != 0) {
    return "real disks need root, for a private mount namespace: " +
           core::ErrnoText(private_namespace.error);
  }
  for (const std::string device : {"/dev/fuse", "/dev/loop-control"}) {
    if (const core::Errno error = core::ScopedFd().Open(device, O_RDWR)) {
      return "real disks need " + device + ": " + core::ErrnoText(error);
    }
  }
  return "";
}

std::string NewMountPoint() {
  if (private_namespace.error != 0) throw std::runtime_error(WhyNoRealDisks());
  std::string path = std::string(kMountPointParent) + "/disk.XXXXXX";
  Must(mkdtemp(path.data()) != nullptr ? 0 : -1, "mkdtemp");
  return path;
}

std::string OriginalMountNamespace() {
  return "/proc/" + std::to_string(getpid()) + "/fd/" +
         std::to_string(private_namespace.original.get());
}

}  // namespace prewal::test

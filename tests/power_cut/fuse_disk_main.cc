// usage: test_fuse_disk SIZE_BYTES MOUNT_NAMESPACE
// Serves a DiskImage as a FUSE file and prints its path. Then it answers each
// line of input with the number of requests that it has failed since the last:
//   plan CUT_AT_FLUSH FAIL_AT_WRITE FAILED_WRITES    see FaultPlan
//   cut                                              fail every request
//   restore SEED                                     lose the cache, work again
// It ends with its input. The kernel then fails all I/O, so nothing can hang.

#define FUSE_USE_VERSION 35

#include <fcntl.h>
#include <fuse_lowlevel.h>
#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <iostream>
#include <stdexcept>
#include <string>
#include <utility>

#include "tests/power_cut/disk_image.h"
#include "tests/power_cut/loop_disk.h"
#include "tests/power_cut/system_call.h"

namespace prewal::test {
namespace {

struct Disk {
  explicit Disk(uint64_t size_bytes) : image(size_bytes) {}

  DiskImage image;
  FaultPlan plan;
  uint64_t writes = 0;
  uint64_t flushes = 0;
  uint64_t failed_requests = 0;
  bool has_power = true;
  bool has_failed_journal = false;
};

Disk& DiskOf(fuse_req_t request) {
  return *static_cast<Disk*>(fuse_req_userdata(request));
}

void Fail(fuse_req_t request) {
  ++DiskOf(request).failed_requests;
  fuse_reply_err(request, EIO);
}

void GetAttributes(fuse_req_t request, fuse_ino_t inode, fuse_file_info*) {
  struct stat status {};
  status.st_ino = inode;
  status.st_mode = S_IFREG | 0600;
  status.st_nlink = 1;
  status.st_size = DiskOf(request).image.bytes().size();
  fuse_reply_attr(request, &status, /*attr_timeout=*/1e6);
}

void Open(fuse_req_t request, fuse_ino_t, fuse_file_info* file) {
  file->direct_io = 1;  // No page cache may outlive a cut.
  fuse_reply_open(request, file);
}

void Read(fuse_req_t request, fuse_ino_t, size_t bytes, off_t offset,
          fuse_file_info*) {
  const Disk& disk = DiskOf(request);
  if (!disk.has_power) return Fail(request);
  const std::string_view data = disk.image.bytes().substr(offset, bytes);
  fuse_reply_buf(request, data.data(), data.size());
}

void Write(fuse_req_t request, fuse_ino_t, const char* data, size_t bytes,
           off_t offset, fuse_file_info*) {
  Disk& disk = DiskOf(request);
  const bool is_faulty =
      ++disk.writes >= disk.plan.fail_at_write &&
      disk.writes - disk.plan.fail_at_write < disk.plan.failed_writes;
  const auto start = static_cast<uint64_t>(offset);
  if (is_faulty && start + bytes > kJournalOffset &&
      start < kJournalOffset + kJournalBytes) {
    disk.has_failed_journal = true;
  }
  if (!disk.has_power || is_faulty) return Fail(request);
  disk.image.Write(offset, {data, bytes});
  fuse_reply_write(request, bytes);
}

void Flush(fuse_req_t request, fuse_ino_t, int, fuse_file_info*) {
  Disk& disk = DiskOf(request);
  if (++disk.flushes == disk.plan.cut_at_flush) disk.has_power = false;
  if (!disk.has_power || disk.has_failed_journal) return Fail(request);
  disk.image.Flush();
  fuse_reply_err(request, 0);
}

// False at the end of the input.
bool ObeyCommand(Disk* disk) {
  std::string command;
  if (!(std::cin >> command)) return false;
  if (command == "plan") {
    std::cin >> disk->plan.cut_at_flush >> disk->plan.fail_at_write >>
        disk->plan.failed_writes;
    disk->writes = disk->flushes = 0;
    disk->image.Flush();
  } else if (command == "cut") {
    disk->has_power = false;
  } else if (uint64_t seed = 0; command == "restore" && std::cin >> seed) {
    disk->image.LoseCache(seed);
    disk->plan = {};
    disk->has_power = true;
    disk->has_failed_journal = false;
  } else {
    throw std::runtime_error("unknown command: " + command);
  }
  std::cin.ignore();
  std::cout << std::exchange(disk->failed_requests, 0) << std::endl;
  return true;
}

// A mount whose root is a regular file. It is attached nowhere.
int MountDetached(int device) {
  const int context = Must(fsopen("fuse", FSOPEN_CLOEXEC), "fsopen");
  const std::pair<const char*, std::string> options[] = {
      {"fd", std::to_string(device)},
      {"rootmode", "100600"},
      {"user_id", std::to_string(getuid())},
      {"group_id", std::to_string(getgid())}};
  for (const auto& [name, value] : options) {
    Must(fsconfig(context, FSCONFIG_SET_STRING, name, value.c_str(), 0), name);
  }
  Must(fsconfig(context, FSCONFIG_CMD_CREATE, nullptr, nullptr, 0), "fsconfig");
  return Must(fsmount(context, FSMOUNT_CLOEXEC, 0), "fsmount");
}

void Serve(Disk* disk, fuse_args arguments) {
  fuse_lowlevel_ops operations{};
  operations.getattr = GetAttributes;
  operations.open = Open;
  operations.read = Read;
  operations.write = Write;
  operations.fsync = Flush;
  fuse_session* session =
      fuse_session_new(&arguments, &operations, sizeof operations, disk);
  const int device = Must(open("/dev/fuse", O_RDWR), "/dev/fuse");
  const int root = MountDetached(device);
  const std::string device_path = "/dev/fd/" + std::to_string(device);
  if (session == nullptr ||
      fuse_session_mount(session, device_path.c_str()) != 0) {
    throw std::runtime_error("cannot start a FUSE session");
  }
  std::cout << "/proc/" << getpid() << "/fd/" << root << std::endl;

  fuse_buf request{};
  pollfd sources[] = {{STDIN_FILENO, POLLIN, 0}, {device, POLLIN, 0}};
  while (poll(sources, 2, -1) > 0) {
    if (sources[0].revents != 0 && !ObeyCommand(disk)) break;
    if (sources[1].revents == 0) continue;
    if (fuse_session_receive_buf(session, &request) <= 0) break;
    fuse_session_process_buf(session, &request);
  }
  free(request.mem);
  fuse_session_destroy(session);
  fuse_opt_free_args(&arguments);
}

}  // namespace
}  // namespace prewal::test

int main(int argc, char** argv) try {
  namespace test = prewal::test;
  if (argc != 3) throw std::runtime_error("expected a size and a namespace");
  // The last process of the tests' namespace unmounts what is left there. Were
  // it this one, it would wait for itself to serve the writes.
  test::Must(setns(test::Must(open(argv[2], O_RDONLY), argv[2]), CLONE_NEWNS),
             "setns");
  test::Disk disk(std::stoull(argv[1]));
  test::Serve(&disk, FUSE_ARGS_INIT(1, argv));
  return 0;
} catch (const std::exception& exception) {
  std::cerr << argv[0] << ": " << exception.what() << std::endl;
  return 1;
}

#include "tools/guard_keeper.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>

#include <algorithm>
#include <optional>
#include <set>
#include <sstream>
#include <thread>

#include "env/core/policy/pause.h"
#include "env/core/policy/volume.h"
#include "tools/failure.h"
#include "tools/fanotify.h"
#include "tools/stock_wals.h"

namespace prewal::tools {
namespace {

// The live WAL, and the one before it until that is closed or idle.
constexpr size_t kPinnedWals = 2;

constexpr int kPinDirectory = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;

// The kernel gave us a path without links, so any link in it is new, and could
// lead anywhere. None if the directory has gone.
core::ScopedFd ReachWithoutLinks(const OpenDatabase& database) {
  const std::string root = "/proc/" + std::to_string(database.pid) + "/root/";
  const bool is_contained = database.path.rfind(root, 0) == 0;
  std::optional<core::ScopedFd> reached(std::in_place,
                                        open(is_contained ? root.c_str() : "/",
                                             O_PATH | O_DIRECTORY | O_CLOEXEC));
  std::istringstream names(
      database.path.substr(is_contained ? root.size() : 1));
  for (std::string name;
       reached->get() >= 0 && std::getline(names, name, '/');) {
    const int inner = openat(reached->get(), name.c_str(), kPinDirectory);
    if (inner < 0 && (errno == ENOENT || errno == ENOTDIR)) return {};
    Check(inner < 0 ? errno : 0, "reach", database.path);
    reached.emplace(inner);
  }
  return std::move(*reached);
}

core::FileId IdOfOpenFile(int fd) {
  struct stat status {};
  static_cast<void>(core::StatOf(fd, &status));
  return core::IdOf(status);
}

// By identity, since a container has its own names for a directory.
bool IsInOrBelow(int directory_fd, const std::vector<std::string>& roots) {
  std::set<core::FileId> ids;
  for (const std::string& root : roots) {
    struct stat status {};
    if (stat(root.c_str(), &status) == 0) ids.insert(core::IdOf(status));
  }
  core::FileId previous;
  for (std::string up = "."; true; up += "/..") {
    struct stat status {};
    if (fstatat(directory_fd, up.c_str(), &status, 0) != 0) return false;
    if (ids.count(core::IdOf(status)) > 0) return true;
    if (std::exchange(previous, core::IdOf(status)) == core::IdOf(status)) {
      return false;
    }
  }
}

// There even an open of the directory can hang, and with it the whole guard.
bool HasServer(int directory_fd) {
  struct statfs volume {};
  return fstatfs(directory_fd, &volume) != 0 ||
         volume.f_type == FUSE_SUPER_MAGIC ||
         core::IdentifyVolume(directory_fd).objection ==
             core::Reason::kNetworkFs;
}

}  // namespace

std::shared_ptr<Keeper> Keeper::Start(OpenDatabase database,
                                      std::vector<std::string> roots,
                                      std::function<void()> on_change) {
  auto keeper = std::make_shared<Keeper>(std::move(database));
  keeper->on_change_ = std::move(on_change);
  try {
    std::thread([keeper, roots = std::move(roots)] {
      keeper->Run(roots);
    }).detach();
  } catch (const std::system_error&) {
    keeper->problem_ =
        "cannot start a thread to guard " + keeper->database_.path;
    keeper->view_.phase = Phase::kEnded;
  }
  return keeper;
}

Keeper::Phase Keeper::phase() {
  const std::lock_guard lock(mutex_);
  return view_.phase == Phase::kReady && orders_.retire ? Phase::kRetired
                                                        : view_.phase;
}

void Keeper::SetProblem(std::string problem) {
  const std::lock_guard lock(mutex_);
  problem_ = std::move(problem);
}

std::string Keeper::TakeProblem() {
  const std::lock_guard lock(mutex_);
  return std::exchange(problem_, "");
}

void Keeper::Order(bool Orders::*order, bool value) {
  const std::lock_guard lock(mutex_);
  orders_.*order = value;
  if (order == &Orders::keep_stock) {
    view_.is_stock = value && view_.is_stock;
    view_.is_busy = value && !view_.is_stock;
  }
  has_orders_ = true;
  ordered_.notify_one();
}

void Keeper::ShowGuarded() { Order(&Orders::show_guarded, true); }
void Keeper::MakeStock() { Order(&Orders::keep_stock, true); }
void Keeper::Release() { Order(&Orders::keep_stock, false); }
void Keeper::ListAgain() { Order(&Orders::list_again, true); }
void Keeper::Retire() { Order(&Orders::retire, true); }
void Keeper::Stop() { Order(&Orders::stop, true); }

void Keeper::Publish(const std::function<void(View&)>& change) {
  {
    const std::lock_guard lock(mutex_);
    change(view_);
  }
  on_change_();
}

void Keeper::Run(const std::vector<std::string>& roots) {
  // These outlive the view that names them.
  core::ScopedFd directory;
  std::vector<core::ScopedFd> pins;
  try {
    const core::ScopedFd place = ReachWithoutLinks(database_);
    if (place.get() >= 0 &&
        (roots.empty() || IsInOrBelow(place.get(), roots))) {
      if (HasServer(place.get())) {
        throw Failure(ExitCode::kFailed,
                      "cannot guard " + database_.path +
                          ": it is on a network or FUSE file system");
      }
      Check(directory.Open(DescriptorPath(place.get()), O_RDONLY), "open",
            database_.path);
      PinWals(directory.get(), &pins);
      if (!pins.empty()) Serve(directory.get(), &pins);
    }
  } catch (const std::exception& failure) {
    SetProblem(failure.what());
  }
  Publish([](View& view) { view.phase = Phase::kEnded; });
}

void Keeper::Serve(int directory_fd, std::vector<core::ScopedFd>* pins) {
  // Two signs on one description would merge into a lock that is neither.
  core::ScopedFd for_guarded_sign;
  Check(for_guarded_sign.Open(DescriptorPath(directory_fd), O_RDONLY), "open",
        database_.path);
  const core::FileId id = IdOfOpenFile(directory_fd);
  const std::string notice_key = FileNotices::KeyOf(directory_fd);
  Publish([&](View& view) {
    view.id = id;
    view.notice_key = notice_key;
    view.directory_path = DescriptorPath(directory_fd);
    view.phase = Phase::kReady;
  });
  while (true) {
    std::unique_lock lock(mutex_);
    const bool is_idle = !ordered_.wait_for(lock, std::chrono::seconds(1),
                                            [&] { return has_orders_; });
    const Orders orders = orders_;
    const bool is_busy = view_.is_busy;
    const bool was_guarded = view_.is_guarded;
    has_orders_ = orders_.list_again = false;
    lock.unlock();
    if (orders.stop) return;

    if (is_busy) {
      const bool is_stock = TryToMakeStock(directory_fd);
      Publish([&](View& view) {
        view.is_busy = false;
        view.is_stock = is_stock;
      });
    } else if (!orders.keep_stock) {
      static_cast<void>(SetSign(directory_fd, core::Sign::kBeingRead, false));
    }
    if (orders.show_guarded && !was_guarded &&
        SetSign(for_guarded_sign.get(), core::Sign::kGuarded, true) == 0) {
      Publish([](View& view) { view.is_guarded = true; });
    }
    try {
      if (orders.list_again) PinWals(directory_fd, pins);
      // A replica that starts afresh puts another directory under the name.
      if (is_idle && IdOfOpenFile(ReachWithoutLinks(database_).get()) != id) {
        Publish([](View& view) { view.phase = Phase::kRetired; });
      }
    } catch (const Failure& failure) {
      SetProblem(failure.what());
    }
  }
}

void Keeper::PinWals(int directory_fd, std::vector<core::ScopedFd>* pins) {
  std::vector<std::string> names = WalNamesIn(directory_fd, database_.path);
  std::vector<core::ScopedFd> newest;
  std::vector<std::string> paths;
  for (; !names.empty() && newest.size() < kPinnedWals; names.pop_back()) {
    core::ScopedFd pin = PinFile(directory_fd, names.back(), database_.path);
    if (pin.get() < 0) continue;
    paths.push_back(DescriptorPath(pin.get()));
    newest.push_back(std::move(pin));
  }
  Publish([&](View& view) {
    view.wal_paths = paths;
    ++view.listings;
  });
  pins->swap(newest);
}

bool Keeper::TryToMakeStock(int directory_fd) {
  try {
    Check(SetSign(directory_fd, core::Sign::kBeingRead, true), "lock",
          database_.path);
    MakeWalsStock(directory_fd, database_.path);
    return true;
  } catch (const Failure& failure) {
    SetProblem(std::string(failure.what()) +
               "; a backup that is running may be incomplete");
    return false;
  }
}

}  // namespace prewal::tools

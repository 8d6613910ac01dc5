#ifndef PREWAL_ENV_CORE_OS_CHILDREN_H_
#define PREWAL_ENV_CORE_OS_CHILDREN_H_

#include <sys/shm.h>
#include <unistd.h>

namespace prewal::core {

// Tells whether a forked child still shares this process's descriptors. Each
// one inherits an attachment to a shared page, which the kernel counts, and
// drops at exec and exit. Not thread-safe.
class Children {
 public:
  Children() = default;
  Children(const Children&) = delete;
  ~Children() {
    if (getpid() == parent_pid_) shmdt(page_);
  }

  // Call before each fork.
  void Expect() {
    if (parent_pid_ != 0) return;
    parent_pid_ = getpid();
    id_ = shmget(IPC_PRIVATE, 1, 0600);
    page_ = shmat(id_, nullptr, SHM_RDONLY);
    shmctl(id_, IPC_RMID, nullptr);
  }

  bool MayExist() const {
    shmid_ds status{};
    return parent_pid_ != 0 &&
           (shmctl(id_, IPC_STAT, &status) != 0 || status.shm_nattch != 1);
  }

 private:
  pid_t parent_pid_ = 0;
  int id_ = -1;
  void* page_ = nullptr;
};

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_OS_CHILDREN_H_

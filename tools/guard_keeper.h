#ifndef PREWAL_TOOLS_GUARD_KEEPER_H_
#define PREWAL_TOOLS_GUARD_KEEPER_H_

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "env/core/os/io.h"
#include "tools/open_databases.h"

namespace prewal::tools {

// Does, on a thread of its own, all of the guard's work on one database that
// can wait for a disk or a writer. It holds the directory's signs. No method
// waits for it, and all are thread-safe.
class Keeper {
 public:
  enum class Phase {
    kOpening,
    kReady,    // Until Stop, the paths below are valid.
    kRetired,  // The same, but the database has gone.
    kEnded,
  };

  struct View {
    Phase phase = Phase::kOpening;
    core::FileId id;
    std::string notice_key;
    std::string directory_path;
    std::vector<std::string> wal_paths;  // Those that can have padding.
    uint64_t listings = 0;               // How often those were renewed.
    bool is_guarded = false;             // That sign is set.
    bool is_busy = false;                // With an order to make them stock.
    bool is_stock = false;
  };

  // Ends at once unless the database is in or below one of `roots`, or there
  // are none. `on_change` is called from its thread when the view has changed.
  static std::shared_ptr<Keeper> Start(OpenDatabase database,
                                       std::vector<std::string> roots,
                                       std::function<void()> on_change);

  explicit Keeper(OpenDatabase database) : database_(std::move(database)) {}

  const OpenDatabase& database() const { return database_; }

  // The view's paths may be used only within `use`.
  template <typename Use>
  auto Look(const Use& use) {
    const std::lock_guard lock(mutex_);
    return use(view_);
  }
  Phase phase();

  // The latest sentence for the operator. Only the main thread prints, since
  // printing can wait.
  void SetProblem(std::string problem);
  std::string TakeProblem();

  void ShowGuarded();
  void MakeStock();  // And keep them so, until Release.
  void Release();
  void ListAgain();
  void Retire();
  void Stop();

 private:
  struct Orders {
    bool show_guarded = false;
    bool keep_stock = false;
    bool list_again = false;
    bool retire = false;
    bool stop = false;
  };

  void Order(bool Orders::*order, bool value);
  void Publish(const std::function<void(View&)>& change);
  void Run(const std::vector<std::string>& roots);
  void Serve(int directory_fd, std::vector<core::ScopedFd>* pins);
  void PinWals(int directory_fd, std::vector<core::ScopedFd>* pins);
  bool TryToMakeStock(int directory_fd);

  const OpenDatabase database_;
  std::function<void()> on_change_;

  std::mutex mutex_;  // Guards the rest. Never held across a wait for a disk.
  std::condition_variable ordered_;
  bool has_orders_ = false;
  Orders orders_;
  View view_;
  std::string problem_;
};

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_GUARD_KEEPER_H_

#ifndef PREWAL_ENV_PRELOAD_HOOK_H_
#define PREWAL_ENV_PRELOAD_HOOK_H_

#include <atomic>

#include "prewal/export.h"

namespace prewal::preload {

// The next library's function of this name, or else an equivalent of it.
void* FindNext(const char* name);

// The definition of a function that ours stands in front of.
template <typename Function>
class Next {
 public:
  constexpr explicit Next(const char* name) : name_(name) {}

  // Another library's constructor may call a hook before ours have run.
  Function* Get() {
    Function* function = function_.load(std::memory_order_relaxed);
    if (function == nullptr) {
      function = reinterpret_cast<Function*>(FindNext(name_));
      function_.store(function, std::memory_order_relaxed);
    }
    return function;
  }

  bool is_found() const { return function_ != nullptr; }

  template <typename... Arguments>
  auto operator()(Arguments... arguments) {
    return Get()(arguments...);
  }

 private:
  const char* name_;
  std::atomic<Function*> function_{nullptr};
};

}  // namespace prewal::preload

// A hook must have no destructor to run while it makes a call in which the
// thread can be cancelled. That would run our private C++ runtime under the
// host's unwinder, which aborts.

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of a type.

// Begins the definition of the C library's `name`. The label keeps it clear of
// the system headers' declarations, and of their 64-bit and fortified aliases.
#define PREWAL_EXPORT_AS(name, result, parameters)                         \
  extern "C" PREWAL_EXPORT result prewal_##name parameters __asm__(#name); \
  result prewal_##name parameters

// The same, with the function that it replaces as next_NAME. That is looked up
// at load time, since dlsym is not async-signal-safe.
#define PREWAL_HOOK(name, result, parameters)                           \
  static ::prewal::preload::Next<result parameters> next_##name(#name); \
  __attribute__((constructor)) static void Resolve_##name() {           \
    next_##name.Get();                                                  \
  }                                                                     \
  PREWAL_EXPORT_AS(name, result, parameters)

// NOLINTEND(bugprone-macro-parentheses)

#endif  // PREWAL_ENV_PRELOAD_HOOK_H_

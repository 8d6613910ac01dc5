#ifndef PREWAL_PLUGIN_C_COMMON_H_
#define PREWAL_PLUGIN_C_COMMON_H_

#include <cstdint>
#include <exception>
#include <memory>
#include <string>

#include "env/core/policy/options.h"

// What the C APIs of both engines are made of. None of it throws.

namespace prewal::c {

void SetError(const char* message, char** error);
int ReadCounter(const char* wal_directory, const char* name, uint64_t* value);
char* NewMetricsText();

// Makes a handle of the engine's C API for the Env that `new_env` returns for
// the parsed options.
//
// Neither engine can wrap a foreign Env. Both keep a pointer and a flag behind
// the handle, and delete the Env with it if the flag is clear; the tests check
// this against each release.
template <typename Handle, typename NewEnv>
Handle* NewEnvHandle(Handle* (*new_default_handle)(), const NewEnv& new_env,
                     const char* options, char** error) {
  try {
    std::string message;
    Options parsed;
    if (options != nullptr && !core::ParseOptions(options, &parsed, &message)) {
      SetError(message.c_str(), error);
      return nullptr;
    }
    auto env = new_env(parsed);
    struct Layout {
      decltype(env.get()) env_pointer;
      bool is_default;
    };
    Handle* handle = new_default_handle();
    *reinterpret_cast<Layout*>(handle) = {env.release(), false};
    return handle;
  } catch (const std::exception& exception) {
    SetError(exception.what(), error);
    return nullptr;
  }
}

}  // namespace prewal::c

#endif  // PREWAL_PLUGIN_C_COMMON_H_

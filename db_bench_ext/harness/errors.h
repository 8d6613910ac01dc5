#ifndef PREWAL_DB_BENCH_EXT_HARNESS_ERRORS_H_
#define PREWAL_DB_BENCH_EXT_HARNESS_ERRORS_H_

#include <string>

#include "env/core/os/io.h"

// A measurement ends early by an exception, so that its files are removed.

namespace prewal::bench {

// From now on SIGINT, SIGTERM, SIGHUP and SIGPIPE do not end the process, but
// make ThrowIfInterrupted throw.
void CatchInterruptions();
void ThrowIfInterrupted();

// Throws "cannot ACTION PATH: CAUSE" unless `error` is 0.
void ThrowIfFailed(core::Errno error, const std::string& action,
                   const std::string& path);

}  // namespace prewal::bench

#endif  // PREWAL_DB_BENCH_EXT_HARNESS_ERRORS_H_

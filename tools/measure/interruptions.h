#ifndef PREWAL_TOOLS_MEASURE_INTERRUPTIONS_H_
#define PREWAL_TOOLS_MEASURE_INTERRUPTIONS_H_

// A measurement ends early by an exception, so that its files are removed.

namespace prewal::bench {

// From now on SIGINT, SIGTERM, SIGHUP and SIGPIPE do not end the process, but
// make ThrowIfInterrupted throw.
void CatchInterruptions();
void ThrowIfInterrupted();

}  // namespace prewal::bench

#endif  // PREWAL_TOOLS_MEASURE_INTERRUPTIONS_H_

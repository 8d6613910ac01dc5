#ifndef PREWAL_ENV_CORE_REPORT_LOG_SINK_H_
#define PREWAL_ENV_CORE_REPORT_LOG_SINK_H_

#include <functional>
#include <string>

#include "prewal/options.h"

namespace prewal::core {

enum class Severity { kInfo, kWarning };

// Takes one line for the engine's info log. Called on any thread, with no lock
// of ours held. May be empty.
using LogSink = std::function<void(Severity, const std::string&)>;

// A sink for options.log_file if that is set, else `engine_sink`. The file is
// opened for each line, so it may be rotated and shared. A line that it does
// not take is lost, and `prewal status` shows the error until it takes one.
LogSink ChooseSink(const Options& options, LogSink engine_sink);

}  // namespace prewal::core

#endif  // PREWAL_ENV_CORE_REPORT_LOG_SINK_H_

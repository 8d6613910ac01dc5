#ifndef PREWAL_TOOLS_PAUSE_CHILD_H_
#define PREWAL_TOOLS_PAUSE_CHILD_H_

#include <string>
#include <vector>

namespace prewal::tools {

// Runs a program to its end, and returns its exit code or 128 plus its signal.
// A signal that asks us to end is passed on to it, so that we outlast it.
// Throws Failure if it cannot be started. Requires that we have one thread.
int RunChild(std::vector<std::string> words);

}  // namespace prewal::tools

#endif  // PREWAL_TOOLS_PAUSE_CHILD_H_

#ifndef PREWAL_TESTS_POWER_CUT_MOUNT_NAMESPACE_H_
#define PREWAL_TESTS_POWER_CUT_MOUNT_NAMESPACE_H_

#include <string>

// A program that links this moves to a private mount namespace before main, if
// it may. Its mounts are hidden from others and go when it ends, however it
// ends.

namespace prewal::test {

// Why this process cannot mount disks of its own. Empty if it can.
std::string WhyNoRealDisks();

// A new mount point, visible only in the private namespace. Throws without one.
std::string NewMountPoint();

// A path for setns to the namespace that this process was started in.
std::string OriginalMountNamespace();

}  // namespace prewal::test

#endif  // PREWAL_TESTS_POWER_CUT_MOUNT_NAMESPACE_H_

#ifndef PREWAL_TOOLS_MEASURE_MACHINE_H_
#define PREWAL_TOOLS_MEASURE_MACHINE_H_

#include <string>

#include "env/core/policy/volume.h"

namespace prewal::bench {

// The block device that holds a directory.
class Device {
 public:
  struct Counters {
    double bytes = 0;  // Written.
    double flushes = 0;
  };

  explicit Device(const std::string& directory);

  // Since boot, by all processes. Zeros if there is no such device.
  Counters Read() const;

 private:
  std::string stat_path_;
};

core::Volume VolumeOf(const std::string& directory);

// For example "AMD EPYC". Empty if Linux does not say.
std::string ProcessorName();

// For example "Linux 6.1.0 x86_64".
std::string KernelVersion();

}  // namespace prewal::bench

#endif  // PREWAL_TOOLS_MEASURE_MACHINE_H_

#ifndef PREWAL_DB_BENCH_EXT_HARNESS_LIBRARIES_H_
#define PREWAL_DB_BENCH_EXT_HARNESS_LIBRARIES_H_

#include <string>

namespace prewal::bench {

// The path of one of prewal's libraries: beside this program, as in a build
// directory, or where it is installed. Throws if it is in neither place.
std::string FindLibrary(const std::string& name);

}  // namespace prewal::bench

#endif  // PREWAL_DB_BENCH_EXT_HARNESS_LIBRARIES_H_

#ifndef PREWAL_EXPORT_H_
#define PREWAL_EXPORT_H_

// Marks the symbols that the shared libraries export. All others are hidden.
#define PREWAL_EXPORT __attribute__((visibility("default")))

#endif  // PREWAL_EXPORT_H_

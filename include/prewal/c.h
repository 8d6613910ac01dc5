#ifndef PREWAL_C_H_
#define PREWAL_C_H_

#include <stdint.h>

#include "prewal/export.h"
#include "prewal/version.h"

/* prewal for the engines' C APIs, and so for Rust and Go programs that link the
 * system's engine. prewal_rocksdb_* and prewal_register are in libprewal.so,
 * prewal_leveldb_* in libprewal_leveldb.so, and the rest in both. All functions
 * are thread-safe. Release every `char*` that they give with prewal_free. */

#ifdef __cplusplus
extern "C" {
#endif

struct rocksdb_env_t;
struct leveldb_env_t;

/* Such as "0.2.0". */
PREWAL_EXPORT const char* prewal_version(void);

PREWAL_EXPORT void prewal_free(void* text);

/* Makes "env=prewal" work in rocksdb_get_options_from_string. Loading
 * libprewal.so does this; the call keeps a linker from dropping the library. */
PREWAL_EXPORT void prewal_register(void);

/* An Env with pre-sized WALs, for rocksdb_options_set_env or
 * leveldb_options_set_env. Destroy it with the engine's own *_env_destroy,
 * after its databases. `options` is null or, say,
 * "mode=zeros;prealloc_bytes=64M".
 *
 * On failure returns null and, unless `error` is null, sets `*error` to a
 * message. As in the engines, `*error` must be null or an earlier message. */
PREWAL_EXPORT struct rocksdb_env_t* prewal_rocksdb_env_create(
    const char* options, char** error);
PREWAL_EXPORT struct leveldb_env_t* prewal_leveldb_env_create(
    const char* options, char** error);

/* Reads one counter of a WAL directory: "presizing" (0 or 1), "presized_syncs",
 * "plain_syncs", "sync_micros", "presized_sync_micros", "plain_sync_micros",
 * "flush_bytes", "activations", "zero_bytes", "lease_breaks" or
 * "fallbacks.REASON". Returns 0, or -1 if there is no such counter or prewal
 * has created no WAL there. */
PREWAL_EXPORT int prewal_rocksdb_counter(const char* wal_directory,
                                         const char* name, uint64_t* value);
PREWAL_EXPORT int prewal_leveldb_counter(const char* wal_directory,
                                         const char* name, uint64_t* value);

/* All counters in Prometheus's text format. Null if out of memory. */
PREWAL_EXPORT char* prewal_rocksdb_metrics(void);
PREWAL_EXPORT char* prewal_leveldb_metrics(void);

#ifdef __cplusplus
}
#endif

#endif /* PREWAL_C_H_ */

# For a build inside RocksDB's tree, as plugin/prewal. RocksDB's CMake build reads
# this file too, by pattern, so each list is one line with no variables.
prewal_SOURCES = env/core/crashed/cut.cc env/core/crashed/leftover.cc env/core/crashed/scan_cache.cc env/core/format/framing.cc env/core/format/log_format.cc env/core/format/log_scan.cc env/core/format/skip.cc env/core/live/descriptor.cc env/core/live/extend.cc env/core/live/fed_files.cc env/core/live/fresh_copy.cc env/core/live/live_table.cc env/core/live/live_wal.cc env/core/live/live_wal_background.cc env/core/live/live_wal_forks.cc env/core/live/live_wal_move.cc env/core/live/live_wal_padding.cc env/core/live/live_wal_readers.cc env/core/live/live_wal_succession.cc env/core/live/new_wal.cc env/core/live/padded_file.cc env/core/live/reader_watch.cc env/core/live/shared_state.cc env/core/live/spare.cc env/core/live/unnamed_file.cc env/core/live/wal_name.cc env/core/os/background.cc env/core/os/ext4_journal.cc env/core/os/io.cc env/core/os/kernel.cc env/core/os/names.cc env/core/os/open_watch.cc env/core/os/paths.cc env/core/policy/options.cc env/core/policy/pause.cc env/core/policy/policy.cc env/core/policy/reason.cc env/core/policy/space.cc env/core/policy/text.cc env/core/policy/visits.cc env/core/policy/volume.cc env/core/policy/window.cc env/core/report/board.cc env/core/report/directory.cc env/core/report/log_sink.cc env/core/report/metrics.cc env/core/report/metrics_file.cc env/core/report/note_queue.cc env/core/wal_reader.cc env/core/wal_writer.cc env/rocksdb/file_system.cc env/rocksdb/file_system_options.cc env/rocksdb/status.cc env/rocksdb/wal_intent.cc env/rocksdb/writable_wal.cc plugin/c_common.cc plugin/in_tree.cc plugin/registry.cc plugin/rocksdb_api.cc plugin/rocksdb_c.cc
prewal_HEADERS = include/prewal/c.h include/prewal/export.h include/prewal/options.h include/prewal/rocksdb.h include/prewal/stats.h include/prewal/version.h
prewal_FUNC = prewal_register_plugin
prewal_CXXFLAGS = -Iplugin/prewal -Iplugin/prewal/include

# Our sources get RocksDB's CXXFLAGS, and so its choice of RTTI.

# RocksDB installs the headers above in include/rocksdb/plugin/prewal/include, where
# they do not find each other. These rules add them to include/prewal, and leave
# RocksDB's default goal as it was.
prewal_default_goal := $(.DEFAULT_GOAL)
.PHONY: install-prewal-headers uninstall-prewal-headers
install-headers: install-prewal-headers
install-prewal-headers:
	install -d $(DESTDIR)/$(PREFIX)/include/prewal
	install -C -m 644 $(addprefix plugin/prewal/,$(prewal_HEADERS)) $(DESTDIR)/$(PREFIX)/include/prewal
uninstall: uninstall-prewal-headers
uninstall-prewal-headers:
	rm -f $(addprefix $(DESTDIR)/$(PREFIX)/,$(prewal_HEADERS))
.DEFAULT_GOAL := $(prewal_default_goal)

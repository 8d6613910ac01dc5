#include "env/core/report/metrics.h"

#include <ctime>
#include <functional>
#include <string_view>

#include "prewal/version.h"

namespace prewal::core {
namespace {

// The length of the UTF-8 sequence that `text` starts with; 0 if it is invalid.
size_t SequenceBytes(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return 1;
  const size_t bytes = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < bytes) return 0;
  uint32_t code = lead & (0x7f >> bytes);
  for (const char byte : text.substr(1, bytes - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3f);
  }
  constexpr uint32_t kLowest[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code < 0xe000;
  return code < kLowest[bytes] || code > 0x10ffff || is_surrogate ? 0 : bytes;
}

// A path may hold any byte. One that is not UTF-8 would spoil the whole scrape,
// so it is spelled as the four characters \xNN.
std::string Label(const char* name, std::string_view value) {
  constexpr char kHex[] = "0123456789abcdef";
  std::string text = std::string(name) + "=\"";
  while (!value.empty()) {
    const size_t bytes = SequenceBytes(value);
    const auto byte = static_cast<uint8_t>(value[0]);
    if (bytes == 0) {
      text += {'\\', '\\', 'x', kHex[byte >> 4], kHex[byte & 15]};
    } else if (byte == '\n') {
      text += "\\n";
    } else {
      if (byte == '\\' || byte == '"') text += '\\';
      text += value.substr(0, bytes);
    }
    value.remove_prefix(bytes == 0 ? 1 : bytes);
  }
  return text + '"';
}

// It uses no floating point, whose decimal mark depends on the host's locale.
std::string Seconds(uint64_t micros) {
  return std::to_string(micros / 1000000) + "." +
         std::to_string(1000000 + micros % 1000000).substr(1);
}

std::string Count(uint64_t value) { return std::to_string(value); }

// Builds the text, one family of metrics after another.
class Exposition {
 public:
  explicit Exposition(const std::vector<FullStats>& all) : all_(all) {}

  // `add_samples` calls Sample or Buckets for one directory.
  void Family(const char* name, const char* type, const char* help,
              const std::function<void(const FullStats&)>& add_samples) {
    name_ = std::string("prewal_") + name;
    text_ += "# HELP " + name_ + " " + help + "\n# TYPE " + name_ + " " + type +
             "\n";
    for (const FullStats& stats : all_) {
      directory_ = Label("directory", stats.directory);
      add_samples(stats);
    }
  }

  void Sample(const std::string& value, const std::string& label = "",
              const char* suffix = "") {
    text_ += name_ + suffix + "{" + directory_ + (label.empty() ? "" : ",") +
             label + "} " + value + "\n";
  }

  // Adds a histogram whose buckets end at 2^first, ..., 2^last and infinity.
  void Buckets(const Histogram& histogram, size_t first, size_t last,
               std::string (*format)(uint64_t), const std::string& label = "") {
    const std::string before = label.empty() ? "" : label + ",";
    uint64_t count = 0;
    for (size_t i = 0; i <= last; ++i) {
      if (i < histogram.buckets.size()) count += histogram.buckets[i];
      if (i < first) continue;
      Sample(Count(count), before + Label("le", format(uint64_t{1} << i)),
             "_bucket");
    }
    Sample(Count(histogram.count), before + Label("le", "+Inf"), "_bucket");
    Sample(format(histogram.sum), label, "_sum");
    Sample(Count(histogram.count), label, "_count");
  }

  const std::string& text() const { return text_; }

 private:
  const std::vector<FullStats>& all_;
  std::string name_;
  std::string directory_;
  std::string text_;
};

}  // namespace

std::string FormatMetrics(const std::vector<FullStats>& all) {
  Exposition out(all);
  out.Family(
      "presizing", "gauge", "Whether the newest WAL is pre-sized.",
      [&](const auto& stats) { out.Sample(stats.presizing ? "1" : "0"); });
  out.Family("state_info", "gauge",
             "The file system, and any reason for not pre-sizing.",
             [&](const auto& stats) {
               out.Sample("1", Label("file_system", stats.file_system) + "," +
                                   Label("reason", stats.reason));
             });
  out.Family(
      "syncs_total", "counter", "Syncs of WALs.", [&](const auto& stats) {
        out.Sample(Count(stats.presized_syncs), Label("kind", "presized"));
        out.Sample(Count(stats.plain_syncs), Label("kind", "plain"));
      });
  out.Family("sync_duration_seconds", "histogram", "How long each sync took.",
             [&](const auto& stats) {
               out.Buckets(stats.sync_micros, 4, 20, Seconds);
             });
  out.Family(
      "flush_size_bytes", "histogram", "Bytes written between two syncs.",
      [&](const auto& stats) { out.Buckets(stats.flush_bytes, 7, 22, Count); });
  out.Family("activations_total", "counter",
             "Times that a WAL was given padding.",
             [&](const auto& stats) { out.Sample(Count(stats.activations)); });
  out.Family("zeros_written_bytes_total", "counter", "Zeros written ahead.",
             [&](const auto& stats) { out.Sample(Count(stats.zero_bytes)); });
  out.Family("lease_breaks_total", "counter",
             "Opens of a pre-sized WAL by others.",
             [&](const auto& stats) { out.Sample(Count(stats.lease_breaks)); });
  out.Family("fallbacks_total", "counter",
             "Times that each reason kept a WAL from being pre-sized.",
             [&](const auto& stats) {
               for (const auto& [reason, count] : stats.fallbacks) {
                 out.Sample(Count(count), Label("reason", reason));
               }
             });
  out.Family("sync_duration_by_kind_seconds", "histogram",
             "How long syncs took, with and without pre-sizing.",
             [&](const auto& stats) {
               out.Buckets(stats.presized_sync_micros, 4, 20, Seconds,
                           Label("kind", "presized"));
               out.Buckets(stats.plain_sync_micros, 4, 20, Seconds,
                           Label("kind", "plain"));
             });
  // Without the directory's label, these two would collide between the files of
  // two processes.
  out.Family("build_info", "gauge", "The version of prewal.", [&](const auto&) {
    out.Sample("1", Label("version", PREWAL_VERSION));
  });
  out.Family("metrics_timestamp_seconds", "gauge",
             "When these metrics were taken.",
             [&](const auto&) { out.Sample(Count(time(nullptr))); });
  return out.text();
}

}  // namespace prewal::core

#include "tools/probe/probe_report.h"

#include <iomanip>
#include <sstream>

#include "tools/measure/report.h"

namespace prewal::bench {
namespace {

void PrintProbeRow(const std::vector<std::string>& cells, std::ostream& out) {
  for (const std::string& cell : cells) out << std::setw(18) << cell;
  out << '\n';
}

}  // namespace

std::string FormatProbe(const ProbeAdvice& advice,
                        const std::vector<Experiment>& details) {
  std::ostringstream out;
  if (advice.options.empty()) {
    out << "prewal is not advised on this disk.\n\n";
  } else {
    out << "Use prewal here: " << advice.why << ".\n\n";
  }

  PrintProbeRow({"size of a commit", "stock commits/s", "with prewal"}, out);
  for (const ProbeRow& row : advice.rows) {
    PrintProbeRow({ReadableSize(static_cast<double>(row.commit_bytes)),
                   Fixed(row.stock_per_second, 0), FormatGain(row.rate)},
                  out);
  }
  out << "\nAbove 1x is faster than stock, and \"noise\" is no clear "
         "difference.\nThese commits only write a WAL, so a server gains "
         "less.\nBy default, prewal stops pre-sizing at any size where it is "
         "slower.\n\n";
  for (const Experiment& experiment : details) {
    out << FormatTable(experiment) << '\n';
  }

  if (advice.options.empty()) {
    out << "Do not use it here: " << advice.why << ".\n";
    return out.str();
  }
  out << "If your program links the plugin, set its fs_uri to '"
      << advice.options << "'.\n"
      << "Otherwise, put this in front of the command that starts the "
         "database:\n"
      << "prewal run "
      << (advice.options == "prewal" ? ""
                                     : "--options='" + advice.options + "' ")
      << "--\n";
  return out.str();
}

}  // namespace prewal::bench

#include "tools/measure/experiment.h"

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <numeric>
#include <random>

#include "tools/measure/interruptions.h"
#include "tools/measure/machine.h"

namespace prewal::bench {
namespace {

void ShowProgress(const Method& method, const std::string& title,
                  int repetition) {
  if (!method.shows_progress) return;
  if (repetition == 0) std::cerr << method.step << "measuring " << title << ' ';
  std::cerr << '.';
}

Sample RunOnce(const Arm& arm, const Device& device) {
  ThrowIfInterrupted();
  const Device::Counters before = device.Read();
  Sample sample = arm.run();
  const Device::Counters after = device.Read();
  sample.device_bytes = (after.bytes - before.bytes) / sample.commits;
  sample.device_flushes = (after.flushes - before.flushes) / sample.commits;
  return sample;
}

}  // namespace

Sample SampleOf(const std::vector<double>& latencies_micros,
                double elapsed_micros) {
  Sample sample;
  sample.commits = static_cast<double>(latencies_micros.size());
  sample.commits_per_second = 1e6 * sample.commits / elapsed_micros;
  sample.p50_micros = Percentile(latencies_micros, 0.5);
  sample.p99_micros = Percentile(latencies_micros, 0.99);
  sample.p999_micros = Percentile(latencies_micros, 0.999);
  return sample;
}

double NowMicros() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double, std::micro>(now).count();
}

Sample TimeEach(uint64_t count, const std::function<void()>& commit) {
  std::vector<double> latencies_micros(count);
  const double start_micros = NowMicros();
  double previous_micros = start_micros;
  for (double& latency_micros : latencies_micros) {
    ThrowIfInterrupted();
    commit();
    latency_micros = NowMicros() - previous_micros;
    previous_micros += latency_micros;
  }
  return SampleOf(latencies_micros, previous_micros - start_micros);
}

Arm WithProcessCosts(const Arm& arm) {
  const auto spent = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    Sample total;
    total.write_bytes = 512.0 * usage.ru_oublock;
    total.cpu_micros = 1e6 * (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                       usage.ru_utime.tv_usec + usage.ru_stime.tv_usec;
    return total;
  };
  return {
      arm.name, [spent, run = arm.run] {
        const Sample before = spent();
        Sample sample = run();
        const Sample after = spent();
        for (const Metric cost : {&Sample::write_bytes, &Sample::cpu_micros}) {
          sample.*cost = (after.*cost - before.*cost) / sample.commits;
        }
        return sample;
      }};
}

std::vector<double> ArmResult::Values(Metric metric) const {
  std::vector<double> values;
  values.reserve(samples.size());
  for (const Sample& sample : samples) values.push_back(sample.*metric);
  return values;
}

const ArmResult* Experiment::Find(const std::string& name) const {
  for (const ArmResult& arm : arms) {
    if (arm.name == name) return &arm;
  }
  return nullptr;
}

Gain Experiment::GainOver(const ArmResult& base, const ArmResult& arm,
                          Metric metric) const {
  const auto ratio = [metric](const ArmResult& from, const ArmResult& to) {
    return metric == &Sample::commits_per_second
               ? PairedRatio(to.Values(metric), from.Values(metric))
               : PairedRatio(from.Values(metric), to.Values(metric));
  };
  const Ratio gain = ratio(base, arm);
  return {gain, arm.samples.size() >= kMinRepetitions &&
                    IsSignificant(gain, ratio(arms[0], arms[1]))};
}

Experiment RunExperiment(const Method& method, const std::string& title,
                         const std::vector<Arm>& arms) {
  Experiment experiment;
  experiment.title = title;
  for (const Arm& arm : arms) experiment.arms.push_back({arm.name, {}});

  const Device device(method.directory);
  std::vector<size_t> order(arms.size());
  std::iota(order.begin(), order.end(), 0);
  std::mt19937 random(std::random_device{}());
  const double start_micros = NowMicros();
  for (int repetition = 0; repetition <= method.repetitions; ++repetition) {
    const double now_micros = NowMicros();
    const bool has_enough =
        experiment.arms[0].samples.size() >= kMinRepetitions;
    if (repetition > 1 &&
        now_micros + (now_micros - start_micros) / repetition >
            (has_enough ? method.target_micros : method.deadline_micros)) {
      break;
    }
    ShowProgress(method, title, repetition);
    std::shuffle(order.begin(), order.end(), random);
    for (const size_t index : order) {
      const Sample sample = RunOnce(arms[index], device);
      if (repetition > 0) experiment.arms[index].samples.push_back(sample);
    }
  }
  if (method.shows_progress) std::cerr << '\n';
  return experiment;
}

}  // namespace prewal::bench

#include "agent/device_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include "base/text.hpp"

namespace warpjudge {
namespace {

std::string gpu_specs(const Gpu& gpu, const GpuResources& has) {
    return fmt::format(
        "- Compute capability {}, {} multiprocessors, {} of memory, {} of L2 cache\n"
        "- A multiprocessor holds {} threads, {} registers and {} of shared memory\n"
        "- A block holds {} threads and {} of shared memory, or {} if it opts in\n",
        gpu.capability, has.multiprocessors, format_bytes(static_cast<double>(gpu.memory_bytes)),
        format_bytes(has.l2_bytes), has.threads_per_multiprocessor,
        has.registers_per_multiprocessor, format_bytes(has.shared_bytes_per_multiprocessor),
        has.threads_per_block, format_bytes(has.shared_bytes_per_block),
        format_bytes(has.opt_in_shared_bytes_per_block));
}

std::string cpu_specs(const Hardware& hardware) {
    std::string text = "- " + count_of(hardware.cpu_cores, "core");
    for (const auto& [name, setting] : {std::pair("L1", _SC_LEVEL1_DCACHE_SIZE),
                                        {"L2", _SC_LEVEL2_CACHE_SIZE},
                                        {"L3", _SC_LEVEL3_CACHE_SIZE}}) {
        if (const long bytes = sysconf(setting); bytes > 0)
            text += fmt::format(", {} of {} cache", format_bytes(static_cast<double>(bytes)), name);
    }
    std::vector<std::string> extensions = split(cpu_features(), ' ');
    std::erase_if(extensions, [](const std::string& name) {
        const auto starts = [&](const char* prefix) { return name.starts_with(prefix); };
        return std::ranges::none_of(std::array{"avx", "fma", "f16c", "amx", "asimd", "sve"},
                                    starts);
    });
    if (!extensions.empty()) text += fmt::format("\n- Vectors: {}", fmt::join(extensions, " "));
    return text + "\n";
}

/// Only the steps, which are about the levels of the cache.
std::string bandwidths_to_text(const std::vector<Bandwidth>& bandwidths) {
    constexpr double least_step = 1.25;
    double shown_per_s = bandwidths.front().bytes_per_s;
    std::string text = "- Bandwidth: " + with_prefix(shown_per_s, "B/s");
    for (const Bandwidth& bandwidth : bandwidths) {
        if (least_step * bandwidth.bytes_per_s > shown_per_s) continue;
        shown_per_s = bandwidth.bytes_per_s;
        text += fmt::format(", {} from {} of data", with_prefix(shown_per_s, "B/s"),
                            format_bytes(static_cast<double>(bandwidth.from_bytes)));
    }
    return text + "\n";
}

}  // namespace

std::string device_name(const Survey& survey) {
    return survey.verdict.hardware.value().name();
}

std::string specs_to_text(const Survey& survey) {
    const Hardware& hardware = survey.verdict.hardware.value();
    const Software& software = survey.software;
    if (!hardware.gpu) return cpu_specs(hardware) + "- PyTorch " + software.torch + "\n";
    return gpu_specs(survey.gpu.value(), survey.gpu_resources.value()) +
           fmt::format("- PyTorch {}, CUDA {}{}\n", software.torch, software.torch_cuda.value(),
                       software.triton ? ", Triton " + *software.triton : "");
}

std::string ceilings_to_text(const Ceilings& ceilings) {
    std::string text = bandwidths_to_text(ceilings.bandwidths);
    const double memory_bytes_per_s = ceilings.bandwidths.back().bytes_per_s;
    for (const auto& [precision, per_s] : ceilings.operations_per_s) {
        text += fmt::format("- {}: {}, the limit from {} FLOP a byte\n", precision,
                            with_prefix(per_s, "FLOP/s"), three_digits(per_s / memory_bytes_per_s));
    }
    if (ceilings.least_launch_us)
        return text +
               "- The least launch, on the device: " + format_duration(*ceilings.least_launch_us) +
               "\n";
    return text + "- The least call of forward: " + format_duration(ceilings.least_call_us) + "\n";
}

}  // namespace warpjudge

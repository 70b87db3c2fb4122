#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cmath>

#include "base/text.hpp"
#include "build/disassembly/instruction_mix.hpp"
#include "profile/report.hpp"

namespace warpjudge {
namespace {

/// How much is shown. The JSON has everything.
struct Detail {
    size_t work_rows;
    size_t counted_kernels;
    size_t hints;
    size_t message_bytes;
};

constexpr std::array<Detail, 6> falling_detail{{{6, 2, 3, 300},
                                                {4, 1, 3, 300},
                                                {2, 1, 3, 200},
                                                {2, 1, 2, 120},
                                                {1, 1, 1, 100},
                                                {1, 0, 1, 100}}};

using Phrases = std::vector<std::string>;

/// Nothing, where there is nothing to say.
std::string labelled(std::string_view label, const Phrases& phrases,
                     std::string_view separator = ", ") {
    return phrases.empty() ? "" : fmt::format("  {:<10}{}\n", label, fmt::join(phrases, separator));
}

void add_share(Phrases& phrases, std::string_view name, Figure share, double least = 0) {
    if (share && *share >= least)
        phrases.push_back(fmt::format("{} {}", name, format_percent(*share)));
}

std::string dimensions(const std::array<int, 3>& sizes) {
    const auto end = sizes.begin() + (sizes[2] > 1 ? 3 : sizes[1] > 1 ? 2 : 1);
    return fmt::to_string(fmt::join(sizes.begin(), end, "x"));
}

std::string heading(const Profile& profile, size_t message_bytes) {
    const Verdict& verdict = profile.verdict;
    const Hardware& hardware = verdict.hardware.value();
    std::string text = fmt::format("{} on {}", name_of(verdict.status), hardware.name());
    if (const auto share = profile.observation->timing.speed_of_light)
        text += fmt::format(", at {} of the speed of light", format_percent(*share));
    text += "\n";
    if (!verdict.is_accepted()) {
        const Finding& error = verdict.error();
        text += printable(
            fmt::format("First mend {}: {}\n", error.code, shorten(error.message, message_bytes)));
    }
    if (!profile.diagnosis || !profile.diagnosis->bottleneck) return text;
    const Bottleneck& bottleneck = *profile.diagnosis->bottleneck;
    return fmt::format("{}{}-bound. {}\n", text, bottleneck.name(), bottleneck.reason);
}

std::string hint_lines(const Diagnosis& diagnosis, size_t most) {
    if (diagnosis.hints.empty())
        return diagnosis.bottleneck
                   ? "\nNo change is in sight that would gain the 3% that timing detects.\n"
                   : "";
    std::string text = "\n";
    for (size_t rank = 0; rank < std::min(most, diagnosis.hints.size()); ++rank) {
        const Hint& hint = diagnosis.hints[rank];
        const std::string gain = hint.most_gain_us > 0
                                     ? fmt::format("Up to {}: ", format_duration(hint.most_gain_us))
                                     : "";
        text += fmt::format("{}. {}{}\n   {}\n", rank + 1, gain, hint.evidence, hint.advice);
    }
    return text;
}

std::string side_lines(std::string_view name, const Timing& timing, Times Race::*side,
                       double HostTimes::*host, const std::optional<Breakdown>& breakdown,
                       size_t rows) {
    const bool by_device = timing.timer == TimedBy::device;
    const double time_us = (timing.race().*side).median_us;
    std::string text =
        fmt::format("{}: {} {}", name, name_of(timing.timer), format_duration(time_us));
    // The breakdown comes from other calls than the time, so a small difference is noise.
    if (const double idle_us = breakdown ? time_us - breakdown->busy_us : 0;
        idle_us > 0.05 * time_us)
        text += by_device ? " (" + format_duration(idle_us) + " idle)"
                          : ", host " + format_duration(idle_us);
    if (by_device && timing.host) text += ", host " + format_duration(*timing.host.*host);
    if (by_device) text += ", call " + format_duration((timing.call.*side).median_us);
    text += '\n';
    if (!breakdown) return text;
    const std::vector<Work>& all = breakdown->work;
    for (size_t row = 0; row < std::min(rows, all.size()); ++row) {
        const size_t hidden = row + 1 == rows ? all.size() - rows : 0;
        text += fmt::format("  {:>8} {:>3}x {}{}\n", format_duration(all[row].time_us),
                            all[row].count, short_name(all[row]),
                            hidden > 0 ? fmt::format(", and {} more", hidden) : "");
    }
    return text;
}

std::string floor_line(const Floor& floor) {
    if (!floor.is_known()) return "";
    Phrases terms{fmt::format("{} ({})", format_duration(floor.launch_us),
                              floor.ceilings.least_launch_us ? "a launch" : "a call")};
    if (floor.memory_us > 0) {
        terms.push_back(fmt::format("{} ({} at {})", format_duration(floor.memory_us),
                                    format_bytes(static_cast<double>(floor.work.bytes)),
                                    with_prefix(floor.bytes_per_s, "B/s")));
    }
    double operations = 0;
    for (const auto& entry : floor.work.operations) operations += static_cast<double>(entry.second);
    if (floor.compute_us > 0) {
        terms.push_back(fmt::format("{} ({} at {})", format_duration(floor.compute_us),
                                    with_prefix(operations, "FLOP"),
                                    with_prefix(1e6 * operations / floor.compute_us, "FLOP/s")));
    }
    return fmt::format("floor: the largest of {}\n", fmt::join(terms, ", "));
}

std::string memory_lines(const Counters& counters, const Launch& launch) {
    Phrases rates;
    if (counters.dram_read_bytes_per_s && counters.dram_write_bytes_per_s) {
        rates = {"DRAM read " + with_prefix(*counters.dram_read_bytes_per_s, "B/s"),
                 "write " + with_prefix(*counters.dram_write_bytes_per_s, "B/s")};
    }
    add_share(rates, "L1 hits", counters.l1_hit_rate);
    add_share(rates, "L2 load hits", counters.l2_load_hit_rate);
    Phrases accesses;
    for (const auto& [name, sectors] :
         {std::pair("loads", counters.load_sectors), std::pair("stores", counters.store_sectors)}) {
        if (sectors && sectors->needed > 0)
            accesses.push_back(fmt::format("{} {:.2f}x", name, sectors->moved / sectors->needed));
    }
    if (!accesses.empty()) accesses.back() += " the sectors needed";
    if (launch.shared_bytes > 0) add_share(accesses, "bank conflicts", counters.conflict_share());
    return labelled("memory", rates) + labelled("accesses", accesses);
}

std::string kernel_lines(const Work& kernel) {
    const Launch& launch = kernel.launch.value();
    std::string text =
        fmt::format("\n{}: grid {}, block {}, {} registers, {} shared\n", short_name(kernel),
                    dimensions(launch.grid), dimensions(launch.block), launch.registers,
                    format_bytes(launch.shared_bytes));
    const Counters counters = counters_from(kernel.metrics).value_or(Counters());
    Phrases occupancy;
    add_share(occupancy, "achieved", counters.achieved_occupancy);
    if (const auto& residency = kernel.residency) {
        add_share(occupancy, "possible", residency->occupancy);
        if (residency->occupancy < 1) occupancy.back() += " (" + residency->limit + ")";
    }
    if (counters.eligible_warps)
        occupancy.push_back(fmt::format("{:.2f} eligible warps", *counters.eligible_warps));
    constexpr double noticeable = 0.05;
    Phrases pipes;
    add_share(pipes, "FMA", counters.fma_share);
    add_share(pipes, "tensor", counters.tensor_share);
    add_share(pipes, "fp64", counters.fp64_share, noticeable);
    add_share(pipes, "special", counters.special_function_share, noticeable);
    add_share(pipes, "issue", counters.issue_share);
    Phrases stalls;
    for (const Stall& stall : counters.stalls) add_share(stalls, stall.reason, stall.share);
    return text + memory_lines(counters, launch) + labelled("pipes", pipes) +
           labelled("occupancy", occupancy) + labelled("stalls", stalls);
}

std::string code_line(const Work& kernel, const Disassembly& disassembly) {
    const auto is_it = [&](const KernelCode& code) {
        const bool is_variant =
            !code.triton || (code.triton->num_warps * 32 == kernel.launch->block[0] &&
                             code.triton->shared_bytes == kernel.launch->shared_bytes);
        return code.name == kernel.name && code.mix && is_variant;
    };
    const auto& kernels = disassembly.kernels;
    // Of several variants or architectures, nothing says which one ran.
    if (std::count_if(kernels.begin(), kernels.end(), is_it) != 1) return "";
    const KernelCode& code = *std::find_if(kernels.begin(), kernels.end(), is_it);
    Phrases phrases{count_of(code.mix->instructions, "instruction")};
    if (!code.mix->global_loads_by_bytes.empty())
        phrases.push_back("loads " + describe_widths(code.mix->global_loads_by_bytes));
    if (code.resources && code.resources->spill_store_bytes > 0)
        phrases.push_back(format_bytes(code.resources->spill_store_bytes) + " spilled");
    return labelled("code", phrases, "; ");
}

/// Those of the longest kernel that differ by more than two readings of one kernel do.
std::string changed_counters(const std::optional<Breakdown>& earlier,
                             const std::optional<Breakdown>& now) {
    const auto longest = [](const std::optional<Breakdown>& side) {
        return side && !side->work.empty() ? counters_from(side->work[0].metrics) : std::nullopt;
    };
    const std::optional<Counters> before = longest(earlier), after = longest(now);
    if (!before || !after) return "";
    Phrases phrases;
    const auto add = [&](std::string_view name, auto figure) {
        const Figure was = std::invoke(figure, *before), is = std::invoke(figure, *after);
        if (was && is && std::abs(*is - *was) >= 0.1)
            phrases.push_back(
                fmt::format("{} {} to {}", name, format_percent(*was), format_percent(*is)));
    };
    add("useful load sectors", [](const Counters& counters) {
        const auto& loads = counters.load_sectors;
        return loads && loads->moved > 0 ? Figure(loads->needed / loads->moved) : Figure();
    });
    add("bank conflicts", &Counters::conflict_share);
    add("occupancy", &Counters::achieved_occupancy);
    add("FMA", &Counters::fma_share);
    add("tensor", &Counters::tensor_share);
    return labelled("counters", phrases);
}

std::string delta_lines(const Delta& delta) {
    constexpr std::array changes{"no detectable difference", "better", "worse"};
    const auto from_to = [](double was_us, double is_us) {
        return fmt::format("{} to {}", format_duration(was_us), format_duration(is_us));
    };
    const Timing& timing = delta.timing;
    const Race& race = timing.race();
    const Speedup& speedup = race.speedup.value();
    std::string times = labelled(name_of(timing.timer),
                                 {from_to(race.reference.median_us, race.candidate.median_us),
                                  fmt::format("{:.2f}x ({:.2f} to {:.2f})", speedup.ratio,
                                              speedup.interval.low, speedup.interval.high)});
    if (timing.timer == TimedBy::device && timing.host)
        times += labelled("host", {from_to(timing.host->reference_us, timing.host->candidate_us)});
    const bool is_right = delta.earlier_status == Status::accepted;
    return fmt::format("\nagainst {}{}: {}\n",
                       shorten(printable(fs::path(delta.earlier.path).filename().string()), 40),
                       is_right ? "" : fmt::format(" ({})", name_of(delta.earlier_status)),
                       changes.at(static_cast<size_t>(delta.change()))) +
           times;
}

/// What was not measured, in words, and all findings after the first error by their codes.
std::string finding_lines(const Verdict& verdict, size_t message_bytes) {
    std::string text;
    Phrases others;
    for (const Finding& finding : verdict.findings) {
        const Severity severity = finding.severity;
        const bool is_cpus_nature =
            !verdict.hardware->gpu && (finding.is(codes::device_time_unmeasured));
        if (is_cpus_nature) continue;
        if (severity == Severity::note) {
            text += trim(shorten(finding.message, message_bytes) + " " + finding.fix) + "\n";
        } else if (severity != Severity::error || &finding != &verdict.error()) {
            others.emplace_back(finding.code);
        }
    }
    if (const auto& code = verdict.disassembly; code && !code->missing.empty())
        text += shorten(code->missing[0].what, message_bytes) + " " + code->missing[0].fix + "\n";
    if (!others.empty()) text += fmt::format("`check` explains: {}.\n", fmt::join(others, ", "));
    return text.empty() ? "" : "\n" + printable(text);
}

std::string in_detail(const Profile& profile, const Detail& detail) {
    const Observation& seen = profile.observation.value();
    std::string text = heading(profile, detail.message_bytes);
    if (profile.diagnosis) text += hint_lines(*profile.diagnosis, detail.hints);
    if (profile.delta)
        text += delta_lines(*profile.delta) +
                changed_counters(profile.delta->earlier_breakdown, seen.candidate);
    text += "\n" +
            side_lines("candidate", seen.timing, &Race::candidate, &HostTimes::candidate_us,
                       seen.candidate, detail.work_rows) +
            side_lines("reference", seen.timing, &Race::reference, &HostTimes::reference_us,
                       seen.reference, (detail.work_rows + 1) / 2);
    if (seen.floor) text += floor_line(*seen.floor);
    size_t shown = 0;
    const Breakdown breakdown = seen.candidate.value_or(Breakdown());
    for (const Work& work : breakdown.work) {
        if (!work.launch || shown++ >= detail.counted_kernels) continue;
        text += kernel_lines(work);
        if (const auto& code = profile.verdict.disassembly) text += code_line(work, *code);
    }
    return text + finding_lines(profile.verdict, detail.message_bytes);
}

}  // namespace

std::string to_text(const Profile& profile) {
    std::string text;
    for (const Detail& detail : falling_detail) {
        text = in_detail(profile, detail);
        if (text.size() <= most_profile_text_bytes) return text;
    }
    return shorten(text, most_profile_text_bytes - 4) + "\n";
}

}  // namespace warpjudge

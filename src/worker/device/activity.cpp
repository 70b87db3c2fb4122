#include "worker/device/activity.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace warpjudge {
namespace {

Activity by_start(Activity activity) {
    std::erase_if(activity, [](const DeviceWork& work) { return work.start_ns == 0; });
    std::sort(activity.begin(), activity.end(),
              [](const DeviceWork& a, const DeviceWork& b) { return a.start_ns < b.start_ns; });
    return activity;
}

/// Work that overlaps counts once.
double busy_us(const Activity& activity) {
    uint64_t busy_ns = 0;
    uint64_t counted_until_ns = 0;
    for (const DeviceWork& work : by_start(activity)) {
        const uint64_t from_ns = std::max(work.start_ns, counted_until_ns);
        counted_until_ns = std::max(from_ns, work.end_ns);
        busy_ns += counted_until_ns - from_ns;
    }
    return static_cast<double>(busy_ns) / 1e3;
}

bool has_any(std::string_view name, std::initializer_list<std::string_view> parts) {
    return std::any_of(parts.begin(), parts.end(),
                       [&](std::string_view part) { return contains(name, part); });
}

Author author_of(const DeviceWork& work) {
    if (work.kind == WorkKind::pytorch_operator) {
        return has_any(work.name,
                       {"mm", "matmul", "linear", "einsum", "conv", "attention", "lstm", "gru"})
                   ? Author::vendor
                   : Author::pytorch;
    }
    if (work.kind != WorkKind::kernel) return Author::own;
    if (is_vendor_kernel(work.name) || has_any(work.name, {"pytorch_flash", "fmha_"}))
        return Author::vendor;
    return work.name.starts_with("_ZN2at") ? Author::pytorch : Author::own;
}

Breakdown break_down(const Activity& activity) {
    std::map<std::string, Work> by_name;
    for (const size_t index : longest_of_each_name(activity)) {
        const DeviceWork& longest = activity[index];
        by_name[longest.name] = {longest.name,       longest.kind,  0, 0,
                                 author_of(longest), longest.launch};
    }
    for (const DeviceWork& one : activity) {
        Work& all = by_name.at(one.name);
        ++all.count;
        all.time_us += static_cast<double>(one.duration_ns()) / 1e3;
    }
    Breakdown breakdown{{}, busy_us(activity)};
    for (auto& entry : by_name) breakdown.work.push_back(std::move(entry.second));
    std::stable_sort(breakdown.work.begin(), breakdown.work.end(),
                     [](const Work& a, const Work& b) { return a.time_us > b.time_us; });
    return breakdown;
}

}  // namespace

bool is_vendor_kernel(std::string_view name) {
    return has_any(name, {"cublas", "cudnn", "cufft", "cusolver", "cusparse", "nvjet", "_xmma_",
                          "cutlass_80_", "cutlass3x_sm", "ampere_", "gemvx", "gemv2", "gemmSN_",
                          "splitKreduce", "implicit_convolve"});
}

bool escapes_marks(const Activity& activity) {
    Activity marks;
    std::copy_if(activity.begin(), activity.end(), std::back_inserter(marks),
                 [](const DeviceWork& work) { return work.kind == WorkKind::mark; });
    if (marks.size() != 2) return false;
    const uint64_t opens_ns = std::min(marks[0].start_ns, marks[1].start_ns);
    const uint64_t closes_ns = std::max(marks[0].end_ns, marks[1].end_ns);
    return std::any_of(activity.begin(), activity.end(), [&](const DeviceWork& work) {
        return work.stream != marks[0].stream && work.start_ns != 0 &&
               (work.start_ns < opens_ns || work.end_ns > closes_ns);
    });
}

int64_t count_kernels(const Activity& activity) {
    return std::count_if(activity.begin(), activity.end(),
                         [](const DeviceWork& work) { return work.kind == WorkKind::kernel; });
}

std::vector<MarkedSpan> spans_between_marks(Activity activity) {
    constexpr uint64_t most_overlap_ns = 5000;  // of a dependent launch with the kernel before it
    const auto us_between = [](uint64_t from_ns, uint64_t to_ns) {
        return static_cast<double>(std::max(to_ns, from_ns) - from_ns) / 1e3;
    };
    std::vector<MarkedSpan> spans;
    uint64_t opened_ns = 0;  // while no mark is open
    uint64_t first_ns = UINT64_MAX;
    uint64_t last_ns = 0;
    for (const DeviceWork& work : by_start(std::move(activity))) {
        if (work.kind != WorkKind::mark) {
            first_ns = std::min(first_ns, work.start_ns);
            last_ns = std::max(last_ns, work.end_ns);
        } else if (opened_ns == 0) {
            opened_ns = std::max(work.start_ns, work.end_ns);
            first_ns = UINT64_MAX;
            last_ns = 0;
        } else {
            spans.push_back(
                {us_between(first_ns, last_ns),
                 us_between(std::min(first_ns, opened_ns), std::max(last_ns, work.start_ns)),
                 first_ns < opened_ns - most_overlap_ns});
            opened_ns = 0;
        }
    }
    return opened_ns != 0 ? std::vector<MarkedSpan>() : spans;
}

Breakdown median_breakdown(const std::vector<Activity>& calls) {
    std::vector<Breakdown> breakdowns(calls.size());
    std::transform(calls.begin(), calls.end(), breakdowns.begin(), break_down);
    std::sort(breakdowns.begin(), breakdowns.end(),
              [](const Breakdown& a, const Breakdown& b) { return a.busy_us < b.busy_us; });
    return breakdowns.at((breakdowns.size() - 1) / 2);
}

Activity kernels_in_launch_order(Activity activity) {
    std::erase_if(activity, [](const DeviceWork& work) { return work.kind != WorkKind::kernel; });
    // The kernels of one graph share a number.
    std::sort(activity.begin(), activity.end(), [](const DeviceWork& a, const DeviceWork& b) {
        return std::tie(a.launch_number, a.start_ns) < std::tie(b.launch_number, b.start_ns);
    });
    return activity;
}

std::vector<size_t> longest_of_each_name(const Activity& activity) {
    std::map<std::string_view, size_t> longest;
    for (size_t index = 0; index < activity.size(); ++index) {
        size_t& known = longest.emplace(activity[index].name, index).first->second;
        if (activity[index].duration_ns() > activity[known].duration_ns()) known = index;
    }
    std::vector<size_t> indices;
    indices.reserve(longest.size());
    for (const auto& entry : longest) indices.push_back(entry.second);
    return indices;
}

}  // namespace warpjudge

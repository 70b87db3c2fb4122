#include "worker/core/activity.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace warpjudge {

bool is_vendor_kernel(std::string_view name) {
    constexpr std::array parts{
        "cublas", "cudnn",  "cufft",       "cusolver",     "cusparse",
        "nvjet",  "_xmma_", "cutlass_80_", "cutlass3x_sm", "ampere_",
        "gemvx",  "gemv2",  "gemmSN_",     "splitKreduce", "implicit_convolve"};
    return std::any_of(parts.begin(), parts.end(),
                       [&](const char* part) { return contains(name, part); });
}

bool escapes_marks(const Activity& activity) {
    Activity marks;
    std::copy_if(activity.begin(), activity.end(), std::back_inserter(marks),
                 [](const DeviceWork& work) { return work.kind == DeviceWork::Kind::mark; });
    if (marks.size() != 2) return false;
    const uint64_t opens_ns = std::min(marks[0].start_ns, marks[1].start_ns);
    const uint64_t closes_ns = std::max(marks[0].end_ns, marks[1].end_ns);
    return std::any_of(activity.begin(), activity.end(), [&](const DeviceWork& work) {
        return work.stream != marks[0].stream && work.start_ns != 0 &&
               (work.start_ns < opens_ns || work.end_ns > closes_ns);
    });
}

int64_t count_kernels(const Activity& activity) {
    return std::count_if(activity.begin(), activity.end(), [](const DeviceWork& work) {
        return work.kind == DeviceWork::Kind::kernel;
    });
}

std::vector<double> spans_between_marks_us(Activity activity) {
    std::erase_if(activity, [](const DeviceWork& work) { return work.start_ns == 0; });
    std::sort(activity.begin(), activity.end(),
              [](const DeviceWork& a, const DeviceWork& b) { return a.start_ns < b.start_ns; });
    std::vector<double> spans_us;
    bool between = false;
    uint64_t first_start_ns = 0;
    for (const DeviceWork& work : activity) {
        if (work.kind == DeviceWork::Kind::mark) {
            between = !between;
            first_start_ns = 0;
            if (between) spans_us.push_back(0);
        } else if (between) {
            if (first_start_ns == 0) first_start_ns = work.start_ns;
            const uint64_t span_ns = std::max(work.end_ns, first_start_ns) - first_start_ns;
            spans_us.back() = std::max(spans_us.back(), static_cast<double>(span_ns) / 1e3);
        }
    }
    return between ? std::vector<double>() : spans_us;
}

}  // namespace warpjudge

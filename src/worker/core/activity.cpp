#include "worker/core/activity.hpp"

#include <algorithm>

namespace warpjudge {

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

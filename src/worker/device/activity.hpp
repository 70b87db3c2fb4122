#pragma once

#include <string_view>

#include "protocol/profile.hpp"

namespace warpjudge {

/// Something that ran on the device, on any stream.
struct DeviceWork {
    WorkKind kind = WorkKind::kernel;
    uint64_t start_ns = 0;  ///< 0 if it could not be stamped
    uint64_t end_ns = 0;
    uint32_t stream = 0;
    std::string name = {};
    uint32_t launch_number = 0;  ///< rises in the order in which the host launched them
    std::optional<Launch> launch = std::nullopt;

    uint64_t duration_ns() const {
        return start_ns != 0 && end_ns > start_ns ? end_ns - start_ns : 0;
    }
};

/// In no particular order.
using Activity = std::vector<DeviceWork>;

/// Whether the name is one that cuBLAS, cuDNN or their kin give their kernels.
bool is_vendor_kernel(std::string_view name);

int64_t count_kernels(const Activity& activity);

/// Given two marks on the caller's stream: did work on another stream start before the first, or
/// go on after the second?
bool escapes_marks(const Activity& activity);

/// What lies between a pair of marks.
struct MarkedSpan {
    double work_us = 0;   ///< from the first start to the last end of any work; 0 if there was none
    double whole_us = 0;  ///< the same, with the waits after the first mark and before the second
    bool starts_early = false;  ///< well before the first mark has ended, so on another stream

    bool operator==(const MarkedSpan&) const = default;
};

/// Empty if a mark has no partner.
std::vector<MarkedSpan> spans_between_marks(Activity activity);

/// That of the call whose busy time is the median. There must be one.
Breakdown median_breakdown(const std::vector<Activity>& calls);

Activity kernels_in_launch_order(Activity activity);

/// As indices.
std::vector<size_t> longest_of_each_name(const Activity& activity);

}  // namespace warpjudge

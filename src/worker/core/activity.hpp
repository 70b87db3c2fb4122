#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace warpjudge {

/// Something that ran on the device, on any stream.
struct DeviceWork {
    enum class Kind : uint8_t { kernel, transfer, mark };
    Kind kind = Kind::kernel;
    uint64_t start_ns = 0;  ///< 0 if it could not be stamped
    uint64_t end_ns = 0;
    uint32_t stream = 0;
    bool is_vendors = false;
};

/// In no particular order.
using Activity = std::vector<DeviceWork>;

/// Whether the name is one that cuBLAS, cuDNN or their kin give their kernels.
bool is_vendor_kernel(std::string_view name);

int64_t count_kernels(const Activity& activity);

/// Given two marks on the caller's stream: did work on another stream start before the first, or
/// go on after the second?
bool escapes_marks(const Activity& activity);

/// For each pair of marks, the time from the first start to the last end of the work between them,
/// or 0 if there was none. Empty if a mark has no partner.
std::vector<double> spans_between_marks_us(Activity activity);

}  // namespace warpjudge

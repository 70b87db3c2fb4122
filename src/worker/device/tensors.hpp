#pragma once

// Questions about the contents of one tensor, or of one nested value.

#include "protocol/values.hpp"
#include "worker/device/device.hpp"

namespace warpjudge {

/// A repeated value that is this large, and this many times the others, is a mask's fill value.
constexpr double least_fill_value = 1e4;
constexpr double least_fill_ratio = 1e3;

ElementView view_of(const Node& tensor);

/// The index, as Python would give it, of an element of `view_of`.
std::vector<int64_t> unravel(int64_t flat_index, const TensorLayout& layout);

Summary summarize(Device& device, const Node& tensor);

/// Of the finite elements. A mask's fill value, such as -1e9, stands for infinity and is left out
/// too.
double rms_of(Device& device, const Node& tensor);

int64_t count_not_finite(Device& device, const Values& values);

/// Changes with the layout, and with any element. 0 for what is not a tensor.
uint64_t digest_of(Device& device, const Node& node);
uint64_t digest_of(Device& device, const Values& values);
uint64_t digest_of(Device& device, const std::byte* data, size_t bytes);

/// Values from all over the tensor, and from the same places in any other of its shape.
std::vector<double> sample_of(Device& device, const Node& tensor);

/// 0 if there are none.
double median_of(std::vector<double> values);

/// Whether its first row only rises or only falls, beyond what chance explains.
bool looks_ordered(Device& device, const Node& tensor);

/// Values of the same form that are all zero. They take no memory, and can only be compared.
Values zeros_like(Values values);

}  // namespace warpjudge

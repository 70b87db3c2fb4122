#include "build/split/implicit_headers.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace warpjudge {
namespace {

bool any_starts_with(const Words& words, std::initializer_list<std::string_view> prefixes) {
    return std::any_of(words.begin(), words.end(),
                       [&](std::string_view word) { return starts_with_any(word, prefixes); });
}

std::string includes(std::initializer_list<std::string_view> headers) {
    std::string lines;
    for (const std::string_view header : headers) lines += fmt::format("#include <{}>\n", header);
    return lines;
}

/// For `__half`, `half2`, `__float2half_rn` and their like.
std::string includes_for_narrow_floats(const Words& words) {
    const auto any_intrinsic_with = [&](std::string_view part) {
        return std::any_of(words.begin(), words.end(), [&](std::string_view word) {
            return starts_with_any(word, {"__", "nv_", "make_"}) && contains(word, part);
        });
    };
    std::string lines;
    if (words.contains("half") || words.contains("half2") || any_intrinsic_with("half")) {
        lines += includes({"cuda_fp16.h"});
    }
    return any_intrinsic_with("bfloat16") ? lines + includes({"cuda_bf16.h"}) : lines;
}

/// `c10::Half` and `c10::BFloat16` need <ostream> only to print themselves, and reading it is a
/// third of nvcc's time for a small kernel. So their headers are given a stand-in.
std::string without_ostream(const std::string& includes) {
    if (includes.empty()) return "";
    return R"(#include <iosfwd>
#ifndef _GLIBCXX_OSTREAM
#define _GLIBCXX_OSTREAM
namespace std { struct warpjudge_ostream { warpjudge_ostream& operator<<(float); }; }
#define ostream warpjudge_ostream
#endif
)" + includes +
           R"(#ifdef ostream
#undef ostream
#undef _GLIBCXX_OSTREAM
#endif
)";
}

bool uses_pytorch(const Words& words) {
    return words.contains("at") || words.contains("c10") || words.contains("torch");
}

}  // namespace

std::string host_preamble(const Words& words) {
    return includes({"warpjudge/host_half.hpp"}) + includes_for_narrow_floats(words);
}

std::string device_preamble(const Words& words) {
    std::string lines = includes({"assert.h", "float.h", "limits.h", "stdint.h", "stdio.h"}) +
                        includes_for_narrow_floats(words);
    if (words.contains("std")) {
        lines += includes({"algorithm", "array", "cstddef", "cstdint", "limits", "type_traits"});
    }
    if (any_starts_with(words, {"C10_", "CUDA_KERNEL_ASSERT"}))
        lines += includes({"c10/macros/Macros.h"});
    if (!uses_pytorch(words)) return lines;
    lines += includes({"c10/macros/Macros.h"});
    std::string types;
    if (words.contains("Half")) types += includes({"c10/util/Half.h"});
    if (words.contains("BFloat16")) types += includes({"c10/util/BFloat16.h"});
    lines += words.contains("std") ? types : without_ostream(types);
    if (any_starts_with(words, {"PackedTensorAccessor", "GenericPackedTensorAccessor"})) {
        lines += includes({"ATen/core/TensorAccessor.h"});
    }
    return lines + "namespace torch { using namespace at; }\n";
}

bool is_device_header(std::string_view header) {
    return header.ends_with(".cuh") ||
           starts_with_any(header, {"cub/", "thrust/", "cuda/", "nv/", "mma.h",
                                    "cooperative_groups", "cuda_pipeline", "cuda_awbarrier"});
}

bool is_host_header(std::string_view header, const Words& words) {
    if (header.empty() || is_device_header(header)) return false;
    // These can give device code macros, types and overloads.
    if (starts_with_any(
            header, {"c10/util/", "c10/macros/", "c10/cuda/CUDAMathCompat.h", "ATen/OpMathType.h",
                     "ATen/AccumulateType.h", "ATen/NumericUtils.h", "ATen/cuda/detail/"})) {
        return !uses_pytorch(words) && !any_starts_with(words, {"C10_", "CUDA_KERNEL_"});
    }
    if (header == "cuda.h") return !any_starts_with(words, {"CU", "cuuint"});
    if (is_one_of(header, {"algorithm", "array", "chrono", "functional", "iostream", "map",
                           "memory", "mutex", "numeric", "optional", "random", "sstream",
                           "stdexcept", "string", "tuple", "unordered_map", "vector"})) {
        return !words.contains("std");
    }
    return starts_with_any(header, {"torch/", "ATen/", "c10/", "pybind11/", "Python.h", "cublas",
                                    "cudnn", "cusparse", "cusolver"});
}

}  // namespace warpjudge

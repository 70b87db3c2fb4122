#include "routes.hpp"

#include <stdexcept>

#include "cpu/plan.hpp"
#include "cuda/plan.hpp"

namespace vrank::binding {
namespace {

const char* name(cpu::Route route) {
    switch (route) {
        case cpu::Route::rows: return "rows";
        case cpu::Route::bundled: return "bundled";
        case cpu::Route::innermost: return "innermost";
        case cpu::Route::gathered: return "gathered";
    }
    return "unknown";
}

const char* name(cuda::Route route) {
    switch (route) {
        case cuda::Route::tiny: return "tiny";
        case cuda::Route::wide: return "wide";
        case cuda::Route::unaligned: return "unaligned";
        case cuda::Route::staggered: return "staggered";
        case cuda::Route::tall: return "tall";
        case cuda::Route::packed: return "packed";
        case cuda::Route::gathered: return "gathered";
        case cuda::Route::innermost: return "innermost";
    }
    return "unknown";
}

DType dtype_of_size(int bytes) {
    for (const DType dtype : {DType::bf16, DType::f32, DType::f64}) {
        if (element_bytes(dtype) == bytes) return dtype;
    }
    throw std::invalid_argument("an element has 2, 4 or 8 bytes");
}

}  // namespace

const char* matrix_route(int64_t ranks, int64_t columns, int element_bytes, int multiprocessors) {
    if (ranks < 1 || columns < 1) throw std::invalid_argument("the matrix is empty");
    // The planners look only at the alignment of addresses, so null ones serve.
    const Problem problem{.op = Op::mean,
                          .dtype = dtype_of_size(element_bytes),
                          .ranks = ranks,
                          .rank_stride = columns,
                          .axes = {{columns, 1, 1}}};
    return multiprocessors > 0 ? name(cuda::make_plan(problem, multiprocessors).route)
                               : name(cpu::make_plan(problem, 1).route);
}

}  // namespace vrank::binding

#include "worker/core/cuda/tracer.hpp"

#include <cupti.h>
#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <mutex>
#include <stdexcept>

namespace warpjudge {
namespace {

constexpr size_t buffer_bytes = size_t{1} << 20;

struct Seen {
    int64_t kernels = 0;
    uint64_t first_start_ns = std::numeric_limits<uint64_t>::max();
    uint64_t last_end_ns = 0;

    template <class Record>
    void cover(const CUpti_Activity* activity) {
        const auto* record = reinterpret_cast<const Record*>(activity);
        if (record->start == 0) return;  // CUPTI could not stamp it
        first_start_ns = std::min(first_start_ns, record->start);
        last_end_ns = std::max(last_end_ns, record->end);
    }

    // Newer versions of these records only append fields.
    void add(const CUpti_Activity* activity) {
        if (activity->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
            ++kernels;
            cover<CUpti_ActivityKernel9>(activity);
        } else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
            cover<CUpti_ActivityMemcpy5>(activity);
        } else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
            cover<CUpti_ActivityMemset4>(activity);
        }
    }
};

// CUPTI's callbacks carry no user data, and may run on its own thread.
std::mutex seen_mutex;
Seen seen;
decltype(cuptiActivityGetNextRecord)* next_record = nullptr;

void lend_buffer(uint8_t** buffer, size_t* size, size_t* most_records) {
    *buffer = new uint8_t[buffer_bytes];
    *size = buffer_bytes;
    *most_records = 0;  // as many as fit
}

void read_buffer(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t filled_bytes) {
    const std::unique_ptr<uint8_t[]> returned(buffer);
    const std::lock_guard lock(seen_mutex);
    CUpti_Activity* record = nullptr;
    while (next_record(buffer, filled_bytes, &record) == CUPTI_SUCCESS) seen.add(record);
}

SharedLibrary open_cupti() {
    // PyTorch brings a copy, and a process can hold only one.
    if (const auto loaded = SharedLibrary::find_loaded("libcupti.")) return *loaded;
    const std::string name = fmt::format("libcupti.so.{}", CUDA_VERSION / 1000);
    if (const auto installed = SharedLibrary::open(name)) return *installed;
    throw std::runtime_error(name + " is not installed");
}

void check_cupti(const SharedLibrary& cupti, CUptiResult result) {
    if (result == CUPTI_SUCCESS) return;
    const char* text = "an unknown error";
    WARPJUDGE_FUNCTION(cupti, cuptiGetResultString)(result, &text);
    throw std::runtime_error(fmt::format("CUPTI answered {}", text));
}

}  // namespace

Tracer::Tracer() : cupti_(open_cupti()) {
    next_record = WARPJUDGE_FUNCTION(cupti_, cuptiActivityGetNextRecord);
    check_cupti(cupti_, WARPJUDGE_FUNCTION(cupti_, cuptiActivityRegisterCallbacks)(lend_buffer,
                                                                                   read_buffer));
    for (const auto kind : {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                            CUPTI_ACTIVITY_KIND_MEMSET}) {
        check_cupti(cupti_, WARPJUDGE_FUNCTION(cupti_, cuptiActivityEnable)(kind));
    }
}

Activity Tracer::take() {
    check_cupti(cupti_, WARPJUDGE_FUNCTION(
                            cupti_, cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    const std::lock_guard lock(seen_mutex);
    const Seen taken = std::exchange(seen, {});
    const uint64_t span_ns = taken.last_end_ns - std::min(taken.first_start_ns, taken.last_end_ns);
    return {taken.kernels, static_cast<double>(span_ns) / 1e3};
}

}  // namespace warpjudge

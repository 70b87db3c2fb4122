#include "worker/core/cuda/tracer.hpp"

#include <cupti.h>
#include <fmt/format.h>

#include <mutex>
#include <stdexcept>

#include "worker/core/cuda/kernels.hpp"

namespace warpjudge {
namespace {

constexpr size_t buffer_bytes = size_t{1} << 20;

template <class Record>
DeviceWork work_of(const CUpti_Activity* activity, DeviceWork::Kind kind) {
    const auto* record = reinterpret_cast<const Record*>(activity);
    return {kind, record->start, record->end, record->streamId};
}

// Newer versions of these records only append fields.
void add_record(const CUpti_Activity* record, Activity& activity) {
    using Kind = DeviceWork::Kind;
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
        const char* name = reinterpret_cast<const CUpti_ActivityKernel9*>(record)->name;
        const bool is_mark = name != nullptr && name == kernels::mark_name;
        activity.push_back(
            work_of<CUpti_ActivityKernel9>(record, is_mark ? Kind::mark : Kind::kernel));
        activity.back().is_vendors = name != nullptr && is_vendor_kernel(name);
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
        activity.push_back(work_of<CUpti_ActivityMemcpy5>(record, Kind::transfer));
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
        activity.push_back(work_of<CUpti_ActivityMemset4>(record, Kind::transfer));
    }
}

// CUPTI's callbacks carry no user data, and may run on its own thread.
std::mutex seen_mutex;
Activity seen;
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
    while (next_record(buffer, filled_bytes, &record) == CUPTI_SUCCESS) add_record(record, seen);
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
    return std::exchange(seen, {});
}

}  // namespace warpjudge

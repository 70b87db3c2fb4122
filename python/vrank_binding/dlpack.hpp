// The part of DLPack 1.3's binary interface through which PyTorch describes a tensor in one C call.
// The headers that distributions ship predate it.
#pragma once

#include <cstdint>

namespace vrank::binding::dlpack {

constexpr int32_t cpu = 1;
constexpr int32_t cuda = 2;

constexpr uint8_t ieee_float = 2;
constexpr uint8_t brain_float = 4;

struct Tensor {
    void* data;
    int32_t device_type;
    int32_t device_index;
    int32_t dims;
    uint8_t type_code;
    uint8_t type_bits;
    uint16_t type_lanes;
    const int64_t* shape;
    const int64_t* strides;
    uint64_t byte_offset;
};

// Each function returns 0, or sets a Python exception.
struct Exchange {
    uint32_t major_version;
    uint32_t minor_version;
    const void* unused[4];
    int (*describe)(void* python_object, Tensor* tensor);
    int (*current_stream)(int32_t device_type, int32_t device_index, void** stream);
};

}  // namespace vrank::binding::dlpack

// The ways to move an item between memory and a thread's registers. A reader splits that into
// `load`, which only starts the transfer, and `widen`, which waits for it.
//
// Loads take the read-only path, also in place, where nothing is read after it was written. They
// carry no streaming hint: on an H200, evict-first and no-allocate cost 5% at two ranks.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstring>

#include "cuda/plan.hpp"
#include "cuda/total.cuh"

namespace vrank::cuda {

template <class T>
constexpr int pack_width = pack_bytes / sizeof(T);

template <class T>
using PackLanes = Lanes<Accumulator<T>, pack_width<T>>;

template <class T>
__device__ int bytes_past_alignment(const T* address) {
    return reinterpret_cast<uintptr_t>(address) % pack_bytes;
}

template <class T>
__device__ int elements_to_alignment(const T* address) {
    return -reinterpret_cast<uintptr_t>(address) % pack_bytes / sizeof(T);
}

__device__ inline void prefetch(const void* address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

template <class T>
__device__ PackLanes<T> unpack(const uint4& pack) {
    PackLanes<T> values;
    if constexpr (sizeof(T) == 2) {
        const uint32_t words[] = {pack.x, pack.y, pack.z, pack.w};
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            if constexpr (std::is_same_v<T, __half>) {
                const float2 pair = __half22float2(reinterpret_cast<const __half2&>(words[i]));
                values[2 * i] = pair.x;
                values[2 * i + 1] = pair.y;
            } else {
                values[2 * i] = __uint_as_float(words[i] << 16);
                values[2 * i + 1] = __uint_as_float(words[i] & 0xffff0000);
            }
        }
    } else {
        memcpy(&values, &pack, pack_bytes);
    }
    return values;
}

template <class T>
__device__ void store_pack(T* address, const PackLanes<T>& values) {
    T elements[pack_width<T>];
#pragma unroll
    for (int i = 0; i < pack_width<T>; ++i) elements[i] = static_cast<T>(values[i]);
    uint4 pack;
    memcpy(&pack, elements, pack_bytes);
    // Spelled out, or nvcc may merge it with a neighbouring branch's element stores.
    asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(address), "r"(pack.x),
                 "r"(pack.y), "r"(pack.z), "r"(pack.w)
                 : "memory");
}

// Stores the first `count` values, `stride` apart.
template <class T, size_t width>
__device__ void store_elements(T* address, int64_t stride, int count,
                               const ::cuda::std::array<Accumulator<T>, width>& values) {
#pragma unroll
    for (int i = 0; i < width; ++i) {
        if (i < count) address[i * stride] = static_cast<T>(values[i]);
    }
}

template <class T>
struct ElementReader {
    using Raw = T;

    __device__ Raw load(const T* address) const { return __ldg(address); }
    __device__ Lanes<Accumulator<T>, 1> widen(Raw raw) const {
        return {static_cast<Accumulator<T>>(raw)};
    }
};

template <class T>
struct PackReader {
    using Raw = uint4;

    __device__ Raw load(const T* address) const {
        return __ldg(reinterpret_cast<const uint4*>(address));
    }
    __device__ PackLanes<T> widen(const Raw& raw) const { return unpack<T>(raw); }
};

// Reads a pack at any address from the two aligned packs that hold it, so it touches up to 16
// bytes on either side. The second pack is the next thread's first, and comes from L1.
template <class T>
struct ShiftedPackReader {
    struct Raw {
        uint4 low, high;
        int shift_bytes;
    };

    __device__ Raw load(const T* address) const {
        const int shift_bytes = bytes_past_alignment(address);
        const auto* packs =
            reinterpret_cast<const uint4*>(reinterpret_cast<const char*>(address) - shift_bytes);
        return {__ldg(packs), __ldg(packs + 1), shift_bytes};
    }

    // A barrel shifter, because indexing registers at run time would spill them.
    __device__ PackLanes<T> widen(const Raw& raw) const {
        uint32_t words[] = {raw.low.x,  raw.low.y,  raw.low.z,  raw.low.w,
                            raw.high.x, raw.high.y, raw.high.z, raw.high.w};
#pragma unroll
        for (int i = 0; i < 6; ++i) words[i] = raw.shift_bytes & 8 ? words[i + 2] : words[i];
        if constexpr (sizeof(T) <= 4) {
#pragma unroll
            for (int i = 0; i < 5; ++i) words[i] = raw.shift_bytes & 4 ? words[i + 1] : words[i];
        }
        if constexpr (sizeof(T) == 2) {
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                words[i] = __funnelshift_r(words[i], words[i + 1], raw.shift_bytes * 8);
            }
        }
        return unpack<T>({words[0], words[1], words[2], words[3]});
    }
};

// Reads the pack at column `first` of a row element by element, and nothing outside the row.
template <class T>
struct ClampedPackReader {
    using Raw = Lanes<T, pack_width<T>>;

    int first;
    int last_column;

    __device__ Raw load(const T* row) const {
        Raw raw;
#pragma unroll
        for (int i = 0; i < pack_width<T>; ++i) {
            raw[i] = __ldg(row + min(max(first + i, 0), last_column));
        }
        return raw;
    }

    __device__ PackLanes<T> widen(const Raw& raw) const {
        PackLanes<T> values;
#pragma unroll
        for (int i = 0; i < pack_width<T>; ++i) values[i] = static_cast<Accumulator<T>>(raw[i]);
        return values;
    }
};

// Reads `count` elements, `stride` apart. The other lanes hold values that nothing stores.
template <class T>
struct GatherReader {
    static constexpr int width = gather_width(sizeof(T));
    using Raw = Lanes<T, width>;

    int64_t stride;
    int count;

    __device__ Raw load(const T* address) const {
        Raw raw;
#pragma unroll
        for (int i = 0; i < width; ++i) raw[i] = __ldg(address + (i < count ? i * stride : 0));
        return raw;
    }

    __device__ Lanes<Accumulator<T>, width> widen(const Raw& raw) const {
        Lanes<Accumulator<T>, width> values;
#pragma unroll
        for (int i = 0; i < width; ++i) values[i] = static_cast<Accumulator<T>>(raw[i]);
        return values;
    }
};

}  // namespace vrank::cuda

#pragma once

// The judge's own kernels. Each is launched on the default stream, and the caller checks it.

#include <string_view>

#include "worker/device/difference.hpp"
#include "worker/device/variation.hpp"

namespace warpjudge::kernels {

/// How many partial results a reduction leaves.
constexpr int partial_count = 1024;

void reduce(const Digesting& digesting, Digest* partials);
void reduce(const Summarize& summarize, Summary* partials);
void reduce(const Differ& differ, Difference* partials);
void reduce(const Widen& widen, Widest* partials);
void reduce(const Locate& locate, Whereabouts* partials);

void copy_salted(void* to, const void* from, size_t bytes, DType dtype, uint64_t salt);
void copy_shuffled(const Shuffle& shuffle);
void vary(void* data, size_t bytes, DType dtype, const Variation& variation);
void fill(uint16_t* words, size_t count, uint16_t value);
void sample(const ElementView& tensor, const Stride& stride, double* values);

void stall(uint64_t duration_ns);

/// Reads a buffer of zeros through the L2 cache. Writing it instead would leave dirty lines for
/// the next kernel to pay for, and streaming loads would not displace anything.
void read_through_cache(void* zeros, size_t bytes);

/// Launches a few empty grids of random sizes. Where the GPU puts a grid's first block depends on
/// the launches before it, so an unchanging loop always uses the same multiprocessors, and other
/// ones in each process. On Hopper that alone moves a 2 µs kernel by 4%.
void shuffle_placement(uint64_t seed);

// These four run at the GPU's limits, on a buffer of zeros that they leave as it is.

void do_nothing();
void move_one_word(void* zeros);
/// Reads the buffer once. `bytes` is a multiple of 1 MiB.
void stream(void* zeros, size_t bytes);
void multiply_add(void* zeros);
constexpr double multiply_add_operations = 1LL << 36;

/// Launches a kernel that a trace knows by this name. It ends once the host has written `number`
/// to `released`, or after `most_ns`.
void mark(const uint32_t* released = nullptr, uint32_t number = 0, uint64_t most_ns = 0);
constexpr std::string_view mark_name = "warpjudge_trace_mark";

}  // namespace warpjudge::kernels

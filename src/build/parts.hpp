#pragma once

// An extension's source files, each as the one or two things that the fast path compiles for it.

#include <deque>

#include "build/cache.hpp"
#include "build/fidelity.hpp"
#include "build/workshop.hpp"
#include "protocol/build.hpp"

namespace warpjudge {

/// One run of a compiler, which may be repeated on a lower rung.
struct Unit {
    enum class State : uint8_t { waiting, running, compiled, rejected };

    std::string name;  ///< of its files in the workshop, without an extension
    Half half;
    State state = State::waiting;
    Likeness likeness = Likeness::light;
    std::optional<Workshop::Job> job;
    std::optional<Stored> header;  ///< the precompiled one that it loads
    std::string log;
};

struct Part {
    std::string path;  ///< as in the plan
    bool is_cuda = false;
    bool uses_pytorch = true;  ///< if not, `host` is the whole file, built by the stock command
    Arguments flags;           ///< that the stock build gives the C++ compiler
    Unit host;                 ///< a C++ file, or the host half of a CUDA file
    bool keeps_own_flags = false;

    // Of a CUDA file that uses PyTorch:
    std::optional<CudaSource> cuda;
    std::optional<std::string> host_refusal;  ///< why it has no host half
    Unit device;
    Arguments instances;  ///< of its kernel templates, as the device half was given them
    std::optional<Workshop::Job> second_reading;
};

/// Adds the author's files that it reads to `dependencies`. Throws NeedsStockBuild.
std::deque<Part> read_parts(const StockPlan& plan, const View& view,
                            std::set<std::string>& dependencies);

}  // namespace warpjudge

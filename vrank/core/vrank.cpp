#include "vrank/vrank.hpp"

#include <stdexcept>

#include "core/problem.hpp"
#include "cpu/run.hpp"
#include "cuda/run.hpp"

namespace vrank {
namespace {

void run(const Reduction& reduction, const Output* output, const Device& device) {
    const std::optional<Problem> problem = make_problem(reduction, output);
    if (!problem) return;
    if (const Cpu* host = std::get_if<Cpu>(&device)) return cpu::run(*problem, *host);
#if VRANK_CUDA
    cuda::run(*problem, std::get<Cuda>(device));
#else
    throw std::runtime_error("vrank was built without CUDA; install nvcc and build it again");
#endif
}

}  // namespace

void reduce(const Reduction& reduction, const Output& output, const Device& device) {
    run(reduction, &output, device);
}

void all_reduce(const Reduction& reduction, const Device& device) {
    run(reduction, nullptr, device);
}

bool built_with_cuda() {
    return VRANK_CUDA != 0;
}

}  // namespace vrank

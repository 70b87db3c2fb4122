#pragma once

#include "torch.hpp"

namespace vrank::binding {

// Runs a reduction where `like` lives, on PyTorch's threads, or on its stream and with its memory.
// A null `output` means in place.
void run_beside(const TensorView& like, const Reduction& reduction, const Output* output);

}  // namespace vrank::binding

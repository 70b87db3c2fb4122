#pragma once

// The kernel languages and libraries that warpjudge knows. A row is all that the sandbox, `doctor`,
// the verdict and the prompts need to know about one.

#include <algorithm>
#include <array>
#include <vector>

#include "base/files.hpp"
#include "language/guides.hpp"

namespace warpjudge {

struct Language {
    std::string_view name;
    std::string_view module = {};  ///< what Python imports; empty for C++
    /// How the names of a C++ library's headers start, with spaces between the choices.
    std::string_view headers = {};
    std::string_view install = {};  ///< how to get it, as an order
    /// Variables with these prefixes, which spaces separate, reach the sandbox.
    std::string_view variable_prefixes = {};
    std::string_view cache_variable = {};  ///< is pointed into each worker's scratch folder
    std::string_view root_variable = {};   ///< names the folder of a C++ library
    const Guide* guide = nullptr;          ///< set if `optimize` can ask for it

    /// Python must be asked which modules it lacks. A C++ library is known by its variable.
    bool is_installed(const std::vector<std::string>& missing_modules) const {
        if (root_variable.empty()) return std::ranges::count(missing_modules, module) == 0;
        return environment_variable(std::string(root_variable).c_str()).has_value();
    }
};

inline constexpr std::array languages{
    Language{.name = "CUDA C++", .guide = &cuda_guide},
    Language{.name = "C++", .guide = &cpu_guide},
    Language{.name = "Triton",
             .module = "triton",
             .install = "pip install triton",
             .variable_prefixes = "TRITON_",
             .cache_variable = "TRITON_CACHE_DIR",
             .guide = &triton_guide},
    Language{.name = "TileLang",
             .module = "tilelang",
             .install = "pip install tilelang",
             .variable_prefixes = "TILELANG_ TL_ TVM_",
             .cache_variable = "TILELANG_CACHE_DIR",
             .guide = &tilelang_guide},
    Language{.name = "CuTe DSL",
             .module = "cutlass",
             .install = "pip install nvidia-cutlass-dsl",
             .variable_prefixes = "CUTE_DSL_",
             .cache_variable = "CUTE_DSL_CACHE_DIR",
             .guide = &cute_guide},
    Language{.name = "Helion",
             .module = "helion",
             .install = "pip install helion",
             .variable_prefixes = "HELION_",
             .cache_variable = "HELION_CACHE_DIR",
             .guide = &helion_guide},
    Language{.name = "cuTile", .module = "cuda.tile", .install = "pip install cuda-tile"},
    Language{.name = "Numba",
             .module = "numba",
             .install = "pip install numba numba-cuda",
             .variable_prefixes = "NUMBA_",
             .cache_variable = "NUMBA_CACHE_DIR"},
    Language{.name = "CuPy",
             .module = "cupy",
             .install = "pip install cupy-cuda13x, or cupy-cuda12x",
             .variable_prefixes = "CUPY_",
             .cache_variable = "CUPY_CACHE_DIR"},
    Language{.name = "Pallas",
             .module = "jax",
             .install = "pip install 'jax[cuda13]'",
             .variable_prefixes = "JAX_ XLA_",
             .cache_variable = "JAX_COMPILATION_CACHE_DIR"},
    Language{
        .name = "FlashInfer", .module = "flashinfer", .install = "pip install flashinfer-python"},
    Language{.name = "ThunderKittens",
             .headers = "kittens.cuh",
             .install = "clone it, and set THUNDERKITTENS_ROOT",
             .variable_prefixes = "THUNDERKITTENS_",
             .root_variable = "THUNDERKITTENS_ROOT"},
    Language{.name = "CUTLASS",
             .headers = "cutlass/ cute/",
             .install = "clone it, set CUTLASS_PATH, and add its include folder to CPATH",
             .variable_prefixes = "CUTLASS_",
             .root_variable = "CUTLASS_PATH"},
};

/// The modules of all the languages that have one.
std::vector<std::string> language_modules();

/// The names that `--backend` takes.
std::vector<std::string> backend_names();

/// Null if there is none of that name.
const Language* find_backend(std::string_view name);

}  // namespace warpjudge

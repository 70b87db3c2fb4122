#pragma once

#include <optional>
#include <string>
#include <vector>

#include "build/build_service.hpp"
#include "build/disassembly/disassembler.hpp"
#include "build/disassembly/instruction_mix.hpp"
#include "build/disassembly/triton_cache.hpp"

namespace warpjudge {

/// One kernel, for one architecture.
struct KernelCode {
    std::string name;    ///< demangled
    std::string symbol;  ///< as the driver and CUPTI know it
    std::string architecture;
    std::optional<std::string> extension;      ///< the build's name; unset for Triton's
    std::optional<KernelResources> resources;  ///< ptxas's report, which Triton does not keep
    std::optional<TritonVariant> triton;
    std::optional<InstructionMix> mix;  ///< unset if there is no SASS
    std::optional<std::string> sass;
    std::optional<std::string> ptx;
};

/// If both lists are empty, nothing that was compiled holds a GPU kernel.
struct Disassembly {
    std::vector<KernelCode> kernels;  ///< by name
    std::vector<Missing> missing;
};

struct DisassemblyOptions {
    /// The scratch folder of the worker whose Triton kernels are wanted too.
    std::optional<fs::path> triton_scratch;
    bool with_listings = false;  ///< fills in `sass` and `ptx`
    double limit_s = 10;
};

/// Needs no GPU, and any thread may call it. The BuildService and the scratch folder must outlive
/// the call. Whatever goes wrong is told in `missing`: only Interrupted is thrown.
Disassembly disassemble(const std::vector<BuildRecord>& builds, const Software& software,
                        const DisassemblyOptions& options);

/// The stored form, which docs/disassembly.md describes.
nlohmann::ordered_json disassembly_json(const Disassembly& disassembly);

}  // namespace warpjudge

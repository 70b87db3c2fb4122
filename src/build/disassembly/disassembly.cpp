#include "build/disassembly/disassembly.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "base/text.hpp"
#include "build/disassembly/kept_ptx.hpp"
#include "build/disassembly/listings.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_kernels = 2000;
constexpr size_t most_listed_bytes = size_t{128} << 20;

/// What one compilation has left: an extension's, or one of Triton's.
struct DeviceModule {
    const BuildRecord* build = nullptr;
    std::optional<TritonVariant> triton;
    std::vector<std::string> cubins;
    std::vector<Listing> ptx;
    std::vector<Listing> sass;
};

/// Orders sm_90 before sm_90a before sm_100.
std::pair<int, std::string_view> rank_of(const Listing& listing) {
    const std::string& name = listing.architecture;
    return {std::atoi(name.c_str() + (name.find('_') + 1)), name};
}

/// The PTX that became this machine code. It may be for an older architecture.
const Listing* ptx_behind(const Listing& sass, const std::vector<Listing>& ptx) {
    const Listing* found = nullptr;
    for (const Listing& listing : ptx) {
        if (listing.symbol != sass.symbol || rank_of(listing) > rank_of(sass)) continue;
        if (found == nullptr || rank_of(listing) > rank_of(*found)) found = &listing;
    }
    return found;
}

/// nvdisasm 12 reads CUDA 13's code for sm_90a, but calls it sm_90. ptxas's report has it right.
void restore_suffix(std::string& architecture, const std::vector<KernelResources>& report) {
    const auto was_built = [&](const std::string& name) {
        return std::ranges::count(report, name, &KernelResources::architecture) > 0;
    };
    for (const char* suffix : {"", "a", "f"}) {
        if (!was_built(architecture + suffix)) continue;
        architecture += suffix;
        return;
    }
}

KernelCode identify_kernel(const Listing& listing, const DeviceModule& module) {
    KernelCode kernel;
    kernel.name = kernel.symbol = listing.symbol;
    kernel.architecture = listing.architecture;
    kernel.triton = module.triton;
    if (module.build == nullptr) return kernel;
    kernel.name = demangle(listing.symbol);
    kernel.extension = module.build->name;
    for (const KernelResources& resources : module.build->report.kernels) {
        if (resources.name == kernel.name && resources.architecture == kernel.architecture)
            kernel.resources = resources;
    }
    return kernel;
}

class KernelSurvey {
  public:
    KernelSurvey(const Software& software, const DisassemblyOptions& options)
        : options_(options), tools_(software, options.limit_s, result_.missing) {}

    Disassembly run(const std::vector<BuildRecord>& builds) {
        try {
            std::set<std::string> seen;  // several workers may have asked for one library
            for (const BuildRecord& build : builds) {
                const auto& library = build.library.path;
                if (library && seen.insert(*library).second) add_library(build, *library);
            }
            if (options_.triton_scratch) add_triton_cache(*options_.triton_scratch);
            read_machine_code();
        } catch (const std::exception& error) {
            result_.missing.push_back(
                {fmt::format("Disassembling failed: {}", error.what()), "Run `warpjudge doctor`."});
        }
        for (const DeviceModule& module : modules_) list_kernels(module);
        std::ranges::stable_sort(result_.kernels, {}, [](const KernelCode& kernel) {
            return std::tie(kernel.name, kernel.architecture);
        });
        drop_repeated_notes();
        return std::move(result_);
    }

  private:
    void add_library(const BuildRecord& build, const fs::path& library) {
        std::vector<Listing> ptx = split_ptx(ptx_kept_beside(library));
        if (ptx.empty() && build.report.kernels.empty()) return;
        DeviceModule& module = modules_.emplace_back();
        module.build = &build;
        module.ptx = std::move(ptx);
        const size_t notes_before = result_.missing.size();
        module.cubins = tools_.cubins_in(library);
        if (module.cubins.empty() && result_.missing.size() == notes_before) {
            result_.missing.push_back(
                {fmt::format("SASS is missing, as '{}' holds no machine code.", build.name),
                 "Build it for a real architecture, such as sm_90, and not only for compute_90."});
        }
    }

    void add_triton_cache(const fs::path& scratch) {
        TritonCache cache = read_triton_cache(scratch);
        for (TritonKernel& kernel : cache.kernels) {
            modules_.push_back(
                {nullptr, kernel.variant, {std::move(kernel.cubin)}, split_ptx(kernel.ptx), {}});
        }
        if (cache.is_whole) return;
        result_.missing.push_back({"Some Triton kernels are missing: too many, or too large.",
                                   "Autotune over fewer configurations."});
    }

    void read_machine_code() {
        std::vector<std::string_view> cubins;
        for (const DeviceModule& module : modules_)
            cubins.insert(cubins.end(), module.cubins.begin(), module.cubins.end());
        const std::vector<std::string> outputs = tools_.sass_of(cubins);
        auto output = outputs.begin();
        for (DeviceModule& module : modules_) {
            for (size_t i = 0; i < module.cubins.size(); ++i)
                std::ranges::move(split_sass(*output++), std::back_inserter(module.sass));
            if (module.build == nullptr) continue;
            for (Listing& sass : module.sass)
                restore_suffix(sass.architecture, module.build->report.kernels);
        }
    }

    void list_kernels(const DeviceModule& module) {
        std::set<std::string_view> with_sass;
        for (const Listing& sass : module.sass) {
            if (!has_room()) return;
            add_kernel(module, &sass, ptx_behind(sass, module.ptx));
            with_sass.insert(sass.symbol);
        }
        for (const Listing& ptx : module.ptx) {
            if (with_sass.contains(ptx.symbol)) continue;
            if (!has_room()) return;
            add_kernel(module, nullptr, &ptx);
            if (!result_.missing.empty()) continue;  // the reason has been given
            result_.missing.push_back(
                {"Some SASS is missing, as nvdisasm's output was not understood.",
                 "Set CUDA_HOME to a toolkit of CUDA 12 or 13."});
        }
    }

    bool has_room() {
        if (result_.kernels.size() < most_kernels && listed_bytes_ < most_listed_bytes) return true;
        result_.missing.push_back(
            {fmt::format("Only {} kernels are listed.", result_.kernels.size()),
             "Build fewer kernels, or for fewer architectures."});
        return false;
    }

    void add_kernel(const DeviceModule& module, const Listing* sass, const Listing* ptx) {
        KernelCode& kernel =
            result_.kernels.emplace_back(identify_kernel(sass != nullptr ? *sass : *ptx, module));
        if (sass != nullptr) kernel.mix = count_instructions(sass->text);
        if (!options_.with_listings) return;
        if (sass != nullptr) kernel.sass = sass->text;
        if (ptx != nullptr) {
            kernel.ptx = ptx->text;
            listed_bytes_ += ptx->text.size();
            return;
        }
        result_.missing.push_back(
            {"Some PTX is missing: it was too large, or its compiler did not leave it.",
             "Compile the kernel from source, without --keep-dir or TRITON_STORE_BINARY_ONLY."});
    }

    void drop_repeated_notes() {
        std::set<std::string> seen;
        std::erase_if(result_.missing,
                      [&](const Missing& note) { return !seen.insert(note.what).second; });
    }

    const DisassemblyOptions& options_;
    Disassembly result_;
    Disassembler tools_;
    std::vector<DeviceModule> modules_;
    size_t listed_bytes_ = 0;  ///< of PTX, which many kernels may share
};

}  // namespace

Disassembly disassemble(const std::vector<BuildRecord>& builds, const Software& software,
                        const DisassemblyOptions& options) {
    return KernelSurvey(software, options).run(builds);
}

}  // namespace warpjudge

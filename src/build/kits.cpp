#include "build/kits.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "build/diagnostics.hpp"
#include "build/flags.hpp"
#include "build/split/cuda_source.hpp"

namespace warpjudge {
namespace {

// The largest precompiled header takes 1 GB. With less room than this, none is begun.
constexpr uintmax_t least_room_for_kit_bytes = uintmax_t{2} << 30;

// Changes with what a kit holds, where the support files do not.
constexpr int kit_format = 1;

/// This compiler does not accept the support files or PyTorch's headers, and never will.
struct Incompatible : NeedsStockBuild {
    using NeedsStockBuild::NeedsStockBuild;
};

void run_or_refuse(Workshop& workshop, const Arguments& command) {
    const ToolResult result = workshop.run(command);
    if (result.succeeded) return;
    const std::vector<CompileError> errors = parse_errors(result.log, workshop.path(""));
    const std::string why = "the fast path could not be set up: " +
                          shorten(errors.empty() ? trim(result.log) : errors.front().message, 200);
    const bool lasting = !errors.empty() && errors.front().file.starts_with('/') && !contains(result.log, "fatal error");
    if (lasting) throw Incompatible(why);
    throw NeedsStockBuild(why);
}

Stored unless_refused(Stored kit) {
    if (kit.details.is_string()) throw NeedsStockBuild(kit.details.get<std::string>());
    return kit;
}

/// The flag that loads the plugin, if this GCC can.
Arguments make_plugin(Workshop& workshop, const Compiler& gcc, const std::string& source) {
    const Arguments load{"-fplugin=./instantiate_plugin.so"};
    const bool works =
        workshop.run({gcc.path, "-shared", "-fPIC", source, "-o", "instantiate_plugin.so"}).succeeded &&
        workshop.run(Arguments{gcc.path, "-fsyntax-only", source} + load).succeeded;
    return works ? load : Arguments();
}

std::string hash_of_folder(const fs::path& folder) {
    std::map<fs::path, std::string> files;
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
        if (entry.is_regular_file()) files[entry.path()] = read_file(entry.path());
    }
    std::string all;
    for (const auto& [path, text] : files) all += path.string() + '\0' + text + '\0';
    return sha256_hex(all);
}

}  // namespace

Kits::Kits(const StockPlan& plan, Json software, Variables variables, Budget& budget,
           Announce announce)
    : support_folder_(plan.support_folder),
      variables_(std::move(variables)),
      budget_(budget),
      announce_(std::move(announce)) {
    system_flags_ = {"-std=c++17", "-DTORCH_API_INCLUDE_EXTENSION_H"};
    for (const std::string& flag : flags_starting_with(cxx_flags(plan.cflags), {"-isystem"})) {
        system_flags_ = system_flags_ + Arguments{"-isystem", flag.substr(flag.find('m') + 1)};
    }
    variables_.erase("TORCH_CUDA_ARCH_LIST");
    common_recipe_ = {{"format", kit_format},
                      {"software", std::move(software)},
                      {"support", hash_of_folder(support_folder_)},
                      {"variables", variables_}};
}

std::string Kits::support(const std::string& name) const {
    return support_folder_ / name;
}

Stored Kits::obtain(const std::string& what, const Compiler& compiler, const Arguments& arguments,
                    const Maker& make) {
    const Json recipe{common_recipe_, what, compiler.path.string(), compiler.version, arguments};
    const Cache cache = Cache::of_user();
    const CacheEntry entry(cache, dump(recipe));
    if (auto stored = entry.find()) return unless_refused(std::move(*stored));
    if (fs::space(cache.folder).available < least_room_for_kit_bytes) {
        throw NeedsStockBuild("the cache's disk has no room for precompiled headers");
    }

    std::unique_lock lock(mutex_);
    announce_(what + " (only once)");
    Budget own = budget_;
    lock.unlock();
    Workshop workshop(variables_, own);
    Products products;
    try {
        products.files = {workshop.path(make(workshop))};
    } catch (const Incompatible& incompatible) {
        products.details = incompatible.what();  // so that later builds do not wait to learn it
    }
    products.dependencies = workshop.files_read();
    // Their contents are in the recipe, so installing warpjudge again keeps the kits.
    std::erase_if(products.dependencies,
                  [&](const std::string& file) { return file.starts_with(support("")); });
    lock.lock();
    budget_.spent_s = std::max(budget_.spent_s, own.spent_s);
    lock.unlock();
    return unless_refused(entry.publish(products));
}

PrecompiledHeader Kits::precompiled(const Compiler& compiler, Headers headers,
                                    const Arguments& flags) {
    const std::string name = headers == Headers::lean ? "lean.hpp" : "full.hpp";
    const Arguments command = Arguments{compiler.path, "-x", "c++-header", support(name)} + flags;
    const Maker make = [&](Workshop& workshop) {
        const Arguments instantiate =
            compiler.is_clang()
                ? Arguments{"-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp"}
                : make_plugin(workshop, compiler, support("instantiate_plugin.cpp"));
        run_or_refuse(workshop, command + instantiate + Arguments{"-MD", "-MF", "header.d", "-o", "torch.gch"});
        return "torch.gch";
    };
    Stored entry = obtain("PyTorch's headers", compiler, command, make);
    // GCC looks for the header's name plus ".gch", and fails rather than parse if that won't do.
    Arguments load = compiler.is_clang()
                         ? Arguments{"-include-pch", entry.folder / "torch.gch"}
                         : Arguments{"-include", entry.folder / "torch", "-Winvalid-pch"};
    return {std::move(entry), std::move(load)};
}

Stored Kits::binder(const Compiler& compiler) {
    const Arguments command =
        Arguments{compiler.path, "-c", "-O2", "-fPIC", "-fvisibility=hidden", support("binder.cpp")} +
        system_flags_;
    return obtain("the Python binding", compiler, command, [&](Workshop& workshop) {
        run_or_refuse(workshop, command + Arguments{"-MD", "-MF", "binder.d", "-o", "binder.o"});
        return "binder.o";
    });
}

Vocabulary Kits::vocabulary(const Compiler& compiler, const std::vector<std::string>& more) {
    const bool is_nvcc = contains(compiler.version, "Cuda compilation");
    const Arguments command =
        Arguments{compiler.path, "-E", is_nvcc ? "-Xcompiler=-dD,-P" : "-dD"} + system_flags_;
    const auto preprocess = [&](Workshop& workshop, const Arguments& headers) {
        const std::string name = is_nvcc ? "headers.cu" : "headers.cpp";
        workshop.write(name, fmt::format("#include <{}>\n", fmt::join(headers, ">\n#include <")));
        run_or_refuse(workshop, command + Arguments{name, "-MD", "-MF", "headers.d", "-o", "out"});
        return read_file(workshop.path("out"));
    };
    const Stored entry = obtain("a list of PyTorch's names", compiler, command + more, [&](Workshop& workshop) {
        const Arguments cuda = is_nvcc ? Arguments{"cuda.h"} : Arguments();
        // With more headers it serves only to weigh errors, which needs no comparison.
        const std::string lean = more.empty() ? preprocess(workshop, cuda + Arguments{"torch/types.h"}) : "";
        const std::string stock = preprocess(workshop, cuda + Arguments{"torch/extension.h"} + more);
        workshop.write("vocabulary.txt", Vocabulary::of(stock, lean).to_text());
        return "vocabulary.txt";
    });
    return Vocabulary::from_text(read_file(entry.folder / "vocabulary.txt"));
}

}  // namespace warpjudge

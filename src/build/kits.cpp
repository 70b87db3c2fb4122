#include "build/kits.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "base/wait.hpp"
#include "build/diagnostics.hpp"
#include "build/flags.hpp"
#include "build/split/cuda_source.hpp"

namespace warpjudge {
namespace {

// The largest precompiled header takes 1 GB. With less room than this, none is begun.
constexpr uintmax_t least_room_for_kit_bytes = uintmax_t{2} << 30;

// Changes with what a kit holds, where the support files do not.
constexpr int kit_format = 2;

constexpr const char* setup_failure = "the fast path could not be set up: ";

/// This compiler does not accept the support files or PyTorch's headers, and never will.
struct Incompatible : NeedsStockBuild {
    using NeedsStockBuild::NeedsStockBuild;
};

void run_or_refuse(Workshop& workshop, const Arguments& command) {
    const ToolRun result = workshop.run(command);
    if (result.succeeded) return;
    const std::vector<CompileError> errors = parse_errors(result.log, workshop.path(""));
    const std::string why =
        setup_failure + shorten(errors.empty() ? trim(result.log) : errors.front().message, 200);
    const bool lasting = !errors.empty() && errors.front().file.starts_with('/') &&
                         !contains(result.log, "fatal error");
    if (lasting) throw Incompatible(why);
    throw NeedsStockBuild(why);
}

/// The flag that loads the plugin, if this GCC can.
Arguments make_plugin(Workshop& workshop, const Compiler& gcc, const std::string& source) {
    const Arguments load{"-fplugin=./instantiate_plugin.so"};
    const bool works =
        workshop.run({gcc.path, "-shared", "-fPIC", source, "-o", "instantiate_plugin.so"})
            .succeeded &&
        workshop.run(Arguments{gcc.path, "-fsyntax-only", source} + load).succeeded;
    return works ? load : Arguments();
}

}  // namespace

Kits::Kits(const StockPlan& plan, Json software, std::string cpu_features, Variables variables,
           View view, Budget& budget, Announce announce)
    : support_folder_(plan.support_folder),
      cpu_features_(std::move(cpu_features)),
      variables_(std::move(variables)),
      view_(std::move(view)),
      budget_(budget),
      announce_(std::move(announce)) {
    system_flags_ = Arguments{pytorch_standard(plan.cflags), "-DTORCH_API_INCLUDE_EXTENSION_H"} +
                    pytorch_include_flags(cxx_flags(plan.cflags));
    variables_.erase("TORCH_CUDA_ARCH_LIST");
    common_recipe_ = {
        {"format", kit_format}, {"software", std::move(software)}, {"variables", variables_}};
}

std::string Kits::support(const std::string& name) const {
    return support_folder_ / name;
}

Arguments Kits::hashes_of(const Arguments& support_files) const {
    Arguments hashes;
    for (const std::string& name : support_files)
        hashes.push_back(sha256_hex(read_file(support(name))));
    return hashes;
}

std::string Kits::recipe_of(const std::string& what, const Compiler& compiler,
                            const Arguments& arguments) const {
    Json recipe{common_recipe_, what, compiler.path.string(), compiler.version, arguments};
    if (contains(dump(Json(arguments)), "=native")) recipe.push_back(cpu_features_);
    return dump(recipe);
}

bool Kits::are_usual(const Arguments& flags) const {
    return std::ranges::all_of(flags, [&](const std::string& flag) {
        return is_one_of(flag, {"-fPIC", "-Og", "-O3"}) || flag.starts_with("-fclang-abi-compat") ||
               std::ranges::count(system_flags_, flag) > 0;
    });
}

bool Kits::is_first_to_ask(const std::string& recipe) {
    const CacheEntry asked(Cache::of_user(), recipe);
    if (!asked.find()) {
        asked.publish({});
        first_asked_.insert(recipe);
    }
    return first_asked_.contains(recipe);
}

Stored Kits::obtain(const std::string& what, const Compiler& compiler, const Arguments& arguments,
                    const Maker& make) {
    std::unique_lock lock(mutex_);
    const Budget before = budget_;
    lock.unlock();

    const Stopwatch stopwatch;
    const int resumed_before = times_resumed();
    const CacheEntry entry(Cache::of_user(), recipe_of(what, compiler, arguments));
    std::optional<Stored> kit = entry.find();
    if (!kit) kit = make_and_publish(what, make, entry, before);

    // Time that two kits share is charged once, and none is charged across a Ctrl-Z.
    lock.lock();
    if (times_resumed() == resumed_before)
        budget_.spent_s = std::max(budget_.spent_s, before.spent_s + stopwatch.elapsed_s());
    if (kit->details.is_string()) throw NeedsStockBuild(kit->details.get<std::string>());
    return std::move(*kit);
}

Stored Kits::make_and_publish(const std::string& what, const Maker& make, const CacheEntry& entry,
                              Budget budget) {
    if (fs::space(cache_folder()).available < least_room_for_kit_bytes) {
        throw NeedsStockBuild("the cache's disk has no room for precompiled headers");
    }
    {
        const std::lock_guard lock(mutex_);
        announce_(what + " (only once)");
    }
    Workshop workshop(variables_, view_, budget);
    Products products;
    try {
        products.files = {workshop.path(make(workshop))};
    } catch (const Incompatible& incompatible) {
        products.details = incompatible.what();  // so that later builds do not wait to learn it
    }
    products.dependencies = workshop.files_read();
    // The support files' contents are in the recipe, so installing warpjudge again keeps the kits.
    // The thousands of operator headers are generated together with the ones that remain.
    std::erase_if(products.dependencies, [&](const std::string& file) {
        return file.starts_with(support("")) || contains(file, "/ATen/ops/");
    });
    return entry.publish(products);
}

PrecompiledHeader Kits::precompiled(const Compiler& compiler, Headers headers,
                                    const Arguments& flags) {
    constexpr std::array names{"signatures.hpp", "lean.hpp", "full.hpp"};
    const std::string name = names.at(static_cast<size_t>(headers));
    const Arguments command = Arguments{compiler.path, "-x", "c++-header", support(name)} + flags;
    if (!are_usual(flags) && is_first_to_ask(recipe_of("a request", compiler, command)))
        return {std::nullopt, {"-include", support(name), "-Wno-unknown-pragmas"}};
    const Maker make = [&](Workshop& workshop) {
        const Arguments instantiate =
            compiler.is_clang()
                ? Arguments{"-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp"}
                : make_plugin(workshop, compiler, support("instantiate_plugin.cpp"));
        run_or_refuse(workshop, command + instantiate +
                                    Arguments{"-MD", "-MF", "header.d", "-o", "torch.gch"});
        return "torch.gch";
    };
    const Arguments sources = hashes_of({name, "warpjudge/binding.hpp", "instantiate_plugin.cpp"});
    Stored entry = obtain("PyTorch's headers", compiler, command + sources, make);
    // GCC looks for the header's name plus ".gch", and fails rather than parse if that won't do.
    Arguments load = compiler.is_clang()
                         ? Arguments{"-include-pch", entry.folder / "torch.gch"}
                         : Arguments{"-include", entry.folder / "torch", "-Winvalid-pch"};
    return {std::move(entry), std::move(load)};
}

Stored Kits::binder(const Compiler& compiler) {
    const Arguments command =
        Arguments{compiler.path,        "-c", "-O2", "-fPIC", "-fvisibility=hidden",
                  support("binder.cpp")} +
        system_flags_;
    const Arguments sources = hashes_of({"binder.cpp", "warpjudge/binding.hpp"});
    return obtain("the Python binding", compiler, command + sources, [&](Workshop& workshop) {
        run_or_refuse(workshop, command + Arguments{"-MD", "-MF", "binder.d", "-o", "binder.o"});
        return "binder.o";
    });
}

std::optional<std::string> Kits::refusal_of(const Compiler& compiler, const std::string& header,
                                            const std::string& standard) {
    const Arguments command = Arguments{compiler.path, "-M", "-MF", "headers.d", "headers.cpp"} +
                              system_flags_ + Arguments{standard};
    try {
        obtain(header + " with " + standard, compiler, command, [&](Workshop& workshop) {
            workshop.write("headers.cpp", "#include <" + header + ">\n");
            run_or_refuse(workshop, command);
            return "headers.cpp";
        });
    } catch (const NeedsStockBuild& refused) {
        if (!asks_for_newer_standard(refused.what())) throw;
        return replace_all(refused.what(), setup_failure, "");
    }
    return std::nullopt;
}

Vocabulary Kits::vocabulary(const Compiler& compiler, const std::vector<std::string>& more) {
    const bool is_nvcc = contains(compiler.version, "Cuda compilation");
    const Arguments command = Arguments{compiler.path, "-E"} + system_flags_ +
                              (is_nvcc ? Arguments{"-Xcompiler=-dD,-P,-MD,-MF,headers.d"}
                                       : Arguments{"-dD", "-P", "-MD", "-MF", "headers.d"});
    const auto preprocess = [&](Workshop& workshop, const Arguments& headers) {
        const std::string name = is_nvcc ? "headers.cu" : "headers.cpp";
        workshop.write(name, fmt::format("#include <{}>\n", fmt::join(headers, ">\n#include <")));
        run_or_refuse(workshop, command + Arguments{name, "-o", "out"});
        return workshop.read("out");
    };
    const Stored entry =
        obtain("a list of PyTorch's names", compiler, command + more, [&](Workshop& workshop) {
            const Arguments cuda = is_nvcc ? Arguments{"cuda.h"} : Arguments();
            // With more headers it serves only to weigh errors, which needs no comparison.
            const std::string lean =
                more.empty() ? preprocess(workshop, cuda + Arguments{"torch/types.h"}) : "";
            const std::string stock =
                preprocess(workshop, cuda + Arguments{"torch/extension.h"} + more);
            workshop.write("vocabulary.txt", Vocabulary::of(stock, lean).to_text());
            return "vocabulary.txt";
        });
    return Vocabulary::from_text(read_file(entry.folder / "vocabulary.txt"));
}

}  // namespace warpjudge

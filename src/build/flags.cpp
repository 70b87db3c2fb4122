#include "build/flags.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "build/split/cuda_source.hpp"

namespace warpjudge {
namespace {

[[noreturn]] void refuse_flag(const std::string& flag) {
    throw NeedsStockBuild("the fast path does not know the flag " + shorten(flag, 80));
}

/// `flag` without its dashes and value: "Xptxas" for `-Xptxas=-v`.
std::string_view option_name(std::string_view flag) {
    flag.remove_prefix(std::min(flag.find_first_not_of('-'), flag.size()));
    return flag.substr(0, flag.find('='));
}

bool is_device_option_with_value(std::string_view name) {
    return is_one_of(name, {"gencode",      "generate-code", "arch",   "gpu-architecture",
                            "code",         "gpu-code",      "Xptxas", "ptxas-options",
                            "maxrregcount", "ftz",           "fmad",   "prec-div",
                            "prec-sqrt",    "threads",       "t",      "diag-suppress",
                            "Xcudafe",      "Xfatbin",       "ccbin",  "split-compile"});
}

bool is_device_switch(std::string_view name) {
    return is_one_of(name, {"use_fast_math", "lineinfo", "generate-line-info", "res-usage",
                            "resource-usage", "expt-relaxed-constexpr", "expt-extended-lambda",
                            "extended-lambda", "extra-device-vectorization", "restrict", "w", "m64",
                            "Wno-deprecated-gpu-targets", "allow-unsupported-compiler"});
}

/// Whether PyTorch's or the standard library's headers may read the macro that a flag sets.
bool headers_may_read(std::string_view flag, const Vocabulary& vocabulary) {
    const std::string_view macro = flag.substr(2, flag.find_first_of("=(") - 2);
    if (macro == "TORCH_EXTENSION_NAME" || macro.starts_with("__CUDA_NO_")) return false;
    return vocabulary.words.contains(macro) ||
           starts_with_any(macro, {"_", "NDEBUG", "C10_", "AT_", "TORCH_", "CAFFE2_", "PYBIND11_",
                                   "CPU_CAPABILITY", "Py_", "USE_CUDA", "USE_ROCM"});
}

/// Whether code that mentions it depends on a flag that `shared_flags` would change.
bool depends_on_flags(std::string_view word) {
    return is_one_of(word, {"omp", "Parallel", "parallel_for", "parallel_reduce", "Vectorized",
                            "arm_neon", "arm_sve"}) ||
           word.ends_with("intrin") || word.ends_with("_DEBUG_ONLY") || contains(word, "DCHECK") ||
           starts_with_any(word, {"omp_", "_OPENMP", "_mm", "__builtin_ia32", "__AVX", "__SSE",
                                  "__FMA", "__F16C", "__ARM_", "__FAST_MATH", "__OPTIMIZE"});
}

bool only_speeds_up_loops(std::string_view flag) {
    return is_one_of(flag, {"-Ofast", "-ffast-math", "-fno-math-errno", "-funroll-loops",
                            "-ftree-vectorize", "-mfma", "-mf16c"}) ||
           starts_with_any(flag, {"-march=", "-mtune=", "-mcpu=", "-mavx", "-msse"});
}

/// `-Wno-narrowing` and its like are of use, since they make errors go away.
bool is_of_no_use_to_glue(std::string_view flag) {
    return (starts_with_any(flag, {"-O", "-W", "-g", "-l", "-L"}) && !flag.starts_with("-Wno-")) ||
           is_one_of(flag, {"-fopenmp", "-pthread"});
}

/// Only the last level counts.
Arguments optimization_level(const Arguments& flags) {
    const Arguments levels = flags_starting_with(flags, {"-O"});
    return levels.empty() || levels.back() == "-O0" ? Arguments() : Arguments{levels.back()};
}

}  // namespace

Arguments cxx_flags(const Arguments& cflags) {
    Arguments flags;
    for (size_t i = 0; i < cflags.size(); ++i) {
        flags.push_back(cflags[i]);
        if (is_one_of(cflags[i], {"-D", "-U", "-I", "-isystem"}) && i + 1 < cflags.size()) {
            flags.back() += cflags[++i];
        }
        const bool known =
            starts_with_any(flags.back(), {"-D", "-U", "-I", "-l", "-L", "-isystem", "-O", "-f",
                                           "-m", "-W", "-w", "-g", "-std=", "-pthread"});
        if (!known || starts_with_any(flags.back(), {"-flto", "-fplugin", "-Wp,"}))
            refuse_flag(flags.back());
    }
    return flags;
}

Arguments host_flags(const Arguments& cuda_cflags) {
    Arguments flags;
    for (size_t i = 0; i < cuda_cflags.size(); ++i) {
        const std::string& flag = cuda_cflags[i];
        const std::string_view name = option_name(flag);
        const auto value = [&] {
            if (contains(flag, "=")) return flag.substr(flag.find('=') + 1);
            return ++i < cuda_cflags.size() ? cuda_cflags[i] : "";
        };
        if (is_device_option_with_value(name)) {
            value();
        } else if (name == "Xcompiler" || name == "compiler-options") {
            flags = flags + split(replace_all(value(), " ", ","), ',');
        } else if (name == "std") {
            flags.push_back("-std=" + value());
        } else if (is_one_of(name, {"D", "U", "I", "isystem"})) {
            flags.push_back("-" + std::string(name) + value());
        } else if (starts_with_any(flag, {"-D", "-U", "-I", "-O"}) || flag == "-g") {
            flags.push_back(flag);
        } else if (!is_device_switch(name) && !starts_with_any(flag, {"-lcu", "-L/"})) {
            refuse_flag(flag);
        }
    }
    // A half has unused declarations that the whole does not.
    for (const std::string& flag : flags_starting_with(flags, {"-Werror"})) refuse_flag(flag);
    for (const std::string& flag : flags) {
        if (contains(flag, "__device__") || contains(flag, "__global__")) refuse_flag(flag);
    }
    return cxx_flags(flags);
}

Arguments flags_starting_with(const Arguments& flags,
                              std::initializer_list<std::string_view> prefixes) {
    Arguments chosen;
    std::copy_if(flags.begin(), flags.end(), std::back_inserter(chosen),
                 [&](const std::string& flag) { return starts_with_any(flag, prefixes); });
    return chosen;
}

std::vector<fs::path> include_folders(const Arguments& flags) {
    std::vector<fs::path> folders;
    for (const std::string_view option : {"-iquote", "-I"}) {
        for (size_t i = 0; i < flags.size(); ++i) {
            if (!flags[i].starts_with(option)) continue;
            const bool is_apart = flags[i] == option && i + 1 < flags.size();
            const fs::path folder = is_apart ? flags[++i] : flags[i].substr(option.size());
            if (folder.is_absolute()) folders.push_back(folder);
        }
    }
    return folders;
}

std::string pytorch_standard(const Arguments& cflags) {
    const Arguments standards = flags_starting_with(cflags, {"-std="});
    return standards.empty() ? "" : standards.front();
}

std::string last_standard(const Arguments& flags) {
    const Arguments standards = flags_starting_with(flags, {"-std="});
    return standards.empty() ? "" : standards.back();
}

Arguments pytorch_include_flags(const Arguments& flags) {
    constexpr std::string_view option = "-isystem";
    Arguments includes;
    for (const std::string& flag : flags_starting_with(flags, {option})) {
        const fs::path folder = flag.substr(option.size());
        if (std::error_code unreadable; fs::exists(folder / "cuda_runtime.h", unreadable)) continue;
        includes = includes + Arguments{std::string(option), folder};
    }
    return includes;
}

std::optional<Arguments> shared_flags(const Arguments& flags, const Words& words) {
    if (std::ranges::any_of(words, depends_on_flags) ||
        !flags_starting_with(flags, {"-Werror", "-UNDEBUG"}).empty())
        return std::nullopt;
    // Without loops, a launcher runs as fast at -Og as at -O3 (0.3 µs), and compiles in half the
    // time, which is no more than -O0 takes.
    const bool needs_speed = words.contains("for") && !optimization_level(flags).empty();
    Arguments shared{needs_speed ? "-O3" : "-Og"};
    for (const std::string& flag : flags) {
        if (flag == "-DNDEBUG") {
            shared.emplace_back("-includewarpjudge/ndebug.hpp");
        } else if (only_speeds_up_loops(flag)) {
            if (needs_speed) shared.push_back(flag);
        } else if (!is_of_no_use_to_glue(flag)) {
            shared.push_back(flag);
        }
    }
    return shared;
}

Arguments header_flags(const Arguments& flags, const Vocabulary& vocabulary) {
    Arguments macros = flags_starting_with(flags, {"-D", "-U"});
    std::erase_if(macros, [&](const auto& flag) { return !headers_may_read(flag, vocabulary); });
    const std::string standard = last_standard(flags);
    Arguments others;
    for (const std::string& flag : flags_starting_with(flags, {"-f", "-m", "-g", "-pthread"})) {
        std::erase(others, flag);  // of a repeated one, the last counts
        others.push_back(flag);
    }
    return macros + pytorch_include_flags(flags) +
           (standard.empty() ? Arguments() : Arguments{standard}) + optimization_level(flags) +
           others;
}

bool suit_clang(const Arguments& flags) {
    return flags.size() == flags_starting_with(flags, {"-D", "-U", "-I", "-isystem", "-include",
                                                       "-O", "-fPIC", "-std=", "-w"})
                               .size();
}

}  // namespace warpjudge

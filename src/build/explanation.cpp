#include "build/explanation.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <regex>

#include "base/text.hpp"
#include "build/flags.hpp"
#include "build/source_lines.hpp"
#include "build/split/declarations.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_errors = 4;
constexpr size_t most_error_bytes = 240;
constexpr size_t most_quote_bytes = 160;

std::string_view header_declaring(std::string_view name) {
    constexpr std::array<std::pair<std::string_view, std::string_view>, 19> by_prefix{{
        {"getCurrentCUDA", "ATen/cuda/CUDAContext.h"},
        {"getDefaultCUDAStream", "ATen/cuda/CUDAContext.h"},
        {"getCurrentDeviceProperties", "ATen/cuda/CUDAContext.h"},
        {"CUDAStream", "ATen/cuda/CUDAContext.h"},
        {"AT_CUDA_CHECK", "ATen/cuda/CUDAContext.h"},
        {"CUDAGuard", "c10/cuda/CUDAGuard.h"},
        {"OptionalCUDAGuard", "c10/cuda/CUDAGuard.h"},
        {"C10_CUDA_", "c10/cuda/CUDAException.h"},
        {"CUDART_", "math_constants.h"},
        {"cublasLt", "cublasLt.h"},
        {"cublas", "cublas_v2.h"},
        {"CUBLAS_", "cublas_v2.h"},
        {"cudnn", "cudnn.h"},
        {"curand", "curand_kernel.h"},
        {"nvcuda", "mma.h"},
        {"cooperative_groups", "cooperative_groups.h"},
        {"__pipeline_", "cuda_pipeline.h"},
        {"_mm", "immintrin.h"},
        {"omp_", "omp.h"},
    }};
    for (const auto& [prefix, header] : by_prefix) {
        if (name.starts_with(prefix)) return header;
    }
    return {};
}

/// The function that a line of the binding, which PyTorch writes from `functions`, is for.
std::optional<std::string> bound_function(const CompileError& error, std::string_view line,
                                          const Source& author) {
    constexpr std::string_view start = "m.def(\"";
    if (error.file != "main.cpp" || !line.starts_with(start) || contains(author.text, line))
        return std::nullopt;
    return std::string(line.substr(start.size(), line.find('"', start.size()) - start.size()));
}

std::string advise_declaration(const std::string& function, const StockPlan& plan) {
    const std::string source = plan.text_of("cuda.cu");
    const Lexed lexed(source);
    for (const Declaration& declaration : outline_of(lexed.code).declarations) {
        if (declaration.body.empty() ||
            declaration.names != std::vector<std::string_view>{function})
            continue;
        if (mentions(declaration.head, "__global__")) {
            return fmt::format(
                "{} is a kernel. In functions, list a host function that launches it.", function);
        }
        return fmt::format("Add to cpp_sources: {};", shorten(spell(declaration.head), 400));
    }
    return fmt::format("functions lists {}: define it, and declare it in cpp_sources.", function);
}

std::string advise(const CompileError& error, std::string_view line, const StockPlan& plan,
                   const Source& author) {
    const std::string name = unknown_name_in(error.message).value_or("");
    const auto says = [&](std::string_view part) { return contains(error.message, part); };
    if (name == bound_function(error, line, author)) return advise_declaration(name, plan);
    const char* sources = error.file == "main.cpp"  ? "cpp_sources"
                          : error.file == "cuda.cu" ? "cuda_sources"
                                                    : "that file";
    Words words = words_in(tokenize(name.empty() ? "" : line));
    words.insert(name);
    for (const std::string_view word : words) {
        const std::string_view header = header_declaring(word);
        const bool is_the_name = word == name || contains(line, name + "::" + std::string(word));
        if (!header.empty() && is_the_name)
            return fmt::format("Add #include <{}> to {}.", header, sources);
    }
    if (error.file == "main.cpp" && (contains(line, "__global__") || contains(line, "<<<"))) {
        return "Kernels and launches belong in cuda_sources; cpp_sources is not compiled by nvcc.";
    }
    if (name.starts_with("CHECK_"))
        return name + " is not PyTorch's: define it, or use TORCH_CHECK.";
    if (says("redefinition") && (says("PyInit_") || says("pybind11_"))) {
        return "Either pass functions or write PYBIND11_MODULE, not both.";
    }
    if (says("__half") || says("__nv_bfloat16")) {
        return "PyTorch turns off half's operators and conversions: use __half2float, __hadd and "
               "their kin.";
    }
    if (says("DeprecatedTypeProperties")) return "Pass x.scalar_type(), not x.type().";
    if (says("calling a __host__ function"))
        return "Mark that function __device__, or call CUDA's own.";
    if (says("too much shared data"))
        return "Past 48 KiB, shared memory must be dynamic: use extern __shared__ and "
               "cudaFuncSetAttribute.";
    return "";
}

/// The same error at the author's own line, where that can be found.
CompileError at_authors_line(const CompileError& error, std::string_view line,
                             const StockPlan& plan, const Source& author) {
    std::optional<int> found;
    if (const auto function = bound_function(error, line, author)) {
        const size_t at = std::min(author.text.find('"' + *function + '"'),
                                   author.text.find('\'' + *function + '\''));
        if (at != std::string::npos)
            found = 1 + std::count(author.text.data(), &author.text[at], '\n');
    } else if (error.file == "main.cpp" || error.file == "cuda.cu") {
        found = find_in_python(plan.text_of(error.file), error.line, author.text);
    }
    return found ? CompileError{author.path, *found, error.message} : error;
}

/// For an extension whose own `-std=` PyTorch's headers refuse. Its other errors follow from that.
std::optional<Explanation> explain_old_standard(const std::vector<CompileError>& errors,
                                                const StockPlan& plan, const Source& author) {
    const auto refusal = std::find_if(errors.begin(), errors.end(), [](const CompileError& error) {
        return asks_for_newer_standard(error.message);
    });
    if (refusal == errors.end()) return std::nullopt;
    const std::string needed = pytorch_standard(plan.cflags);
    // nvcc also takes `--std c++17`, so the flag is known by its value.
    static const std::regex standard(R"((-?-std=)?(?:c|gnu)\+\+\w\w)");
    Explanation explanation{shorten(refusal->message, most_error_bytes), "", "", 0, ""};
    std::string old;
    Arguments removals;
    for (const auto& [list, flags] : {std::pair{"extra_cflags", &plan.cflags},
                                      std::pair{"extra_cuda_cflags", &plan.cuda_cflags}}) {
        const auto flag = std::find_if(flags->begin(), flags->end(), [&](const std::string& word) {
            return std::regex_match(word, standard) &&
                   !word.ends_with(needed.substr(needed.find('=') + 1));
        });
        if (flag == flags->end()) continue;
        old = *flag;
        removals.push_back(fmt::format("{} from {}", old, list));
    }
    if (removals.empty()) return std::nullopt;
    explanation.fix = fmt::format("Remove {}. This PyTorch passes {} by itself.",
                                  fmt::join(removals, " and "), needed);
    if (const size_t at = author.text.find(old); at != std::string::npos) {
        explanation.path = author.path;
        explanation.line =
            1 + static_cast<int>(std::count(author.text.data(), &author.text[at], '\n'));
        explanation.line_text =
            shorten(trim(split(author.text, '\n').at(explanation.line - 1)), most_quote_bytes);
    }
    return explanation;
}

}  // namespace

Explanation explain(const std::vector<CompileError>& errors, const StockPlan& plan,
                    const Source& author) {
    if (const auto old_standard = explain_old_standard(errors, plan, author)) return *old_standard;
    Explanation explanation;
    std::vector<std::string> shown;
    std::vector<std::string> fixes;
    std::set<std::pair<std::string, int>> places;
    for (const CompileError& error : errors) {
        // Further errors on a line mostly follow from the first.
        if (!places.emplace(error.file.empty() ? error.message : error.file, error.line).second)
            continue;
        if (places.size() > most_errors) continue;
        const std::string line = line_at(error, plan);
        const CompileError placed = at_authors_line(error, line, plan, author);
        const std::string message = shorten(error.message, most_error_bytes);
        shown.push_back(placed.file.empty()
                            ? message
                            : fmt::format("{}:{}: {}", placed.file, placed.line, message));
        const std::string quote = placed.file == author.path && bound_function(error, line, author)
                                      ? trim(split(author.text, '\n').at(placed.line - 1))
                                      : line;
        if (!quote.empty()) shown.push_back("    " + shorten(quote, most_quote_bytes));
        const bool authors = placed.file == author.path ||
                             (placed.file.starts_with('/') && !is_library_file(placed.file));
        if (authors && explanation.path.empty()) {
            explanation = {"", "", placed.file, placed.line, shorten(quote, most_quote_bytes)};
        }
        const std::string fix = advise(error, line, plan, author);
        if (!fix.empty() && std::count(fixes.begin(), fixes.end(), fix) == 0) fixes.push_back(fix);
    }
    if (places.size() > most_errors)
        shown.push_back("... and " + count_of(places.size() - most_errors, "more error"));
    explanation.errors = fmt::to_string(fmt::join(shown, "\n"));
    explanation.fix = fmt::to_string(fmt::join(fixes, " "));
    return explanation;
}

}  // namespace warpjudge

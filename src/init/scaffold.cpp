#include "init/scaffold.hpp"

#include <fmt/format.h>

#include <map>

#include "init/launcher.hpp"
#include "init/python_files.hpp"
#include "init/sizes.hpp"
#include "sandbox/view.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_kernel_bytes = size_t{2} << 20;

constexpr const char* kernel_template = R"cu(#include <ATen/cuda/CUDAContext.h>
#include <torch/extension.h>

// A start, which only copies {tensor}.
template <class T>
__global__ void {name}_kernel(const T* __restrict__ in, T* __restrict__ out, int64_t count) {{
    const int64_t i = static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < count) out[i] = in[i];
}}

{result_type} {name}_cuda({parameters}) {{
    {tensor} = {tensor}.contiguous();
    torch::Tensor result = torch::empty_like({tensor});
    {dispatch}, {tensor}.scalar_type(), "{name}", [&] {{
        {name}_kernel<<<(result.numel() + 255) / 256, 256, 0, at::cuda::getCurrentCUDAStream()>>>(
            {tensor}.data_ptr<scalar_t>(), result.data_ptr<scalar_t>(), result.numel());
    }});
    return {results};
}}
)cu";

std::string first_kernel(const Reference& reference) {
    const Input tensor = main_tensor(reference);
    std::string results = "result";
    for (size_t i = 1; i < reference.results; ++i) results += ", torch::zeros_like(result)";
    const bool is_one = reference.results <= 1;
    const char* dispatch = "AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16";
    if (!tensor.is_floating()) dispatch = "AT_DISPATCH_INTEGRAL_TYPES_AND(at::kBool";
    if (tensor.dtype.starts_with("float8"))
        dispatch = "AT_DISPATCH_FLOATING_TYPES_AND2(at::kFloat8_e4m3fn, at::kFloat8_e5m2";
    return fmt::format(
        kernel_template, fmt::arg("name", reference.name), fmt::arg("tensor", tensor.name),
        fmt::arg("result_type", is_one ? "torch::Tensor" : "std::vector<torch::Tensor>"),
        fmt::arg("parameters", cxx_parameters(reference)), fmt::arg("dispatch", dispatch),
        fmt::arg("results", is_one ? results : "{" + results + "}"));
}

/// The sandbox shows a problem the projects around it and around the working folder, and no more.
void require_in_sight(const fs::path& package, const fs::path& folder) {
    for (const fs::path& place : {fs::path("."), folder}) {
        const fs::path project = project_around(fs::weakly_canonical(fs::absolute(place)));
        if (lies_in(package.native(), project.native())) return;
    }
    throw CannotInit(fmt::format(
        "The file imports from {}, which the sandbox would hide. Run this in {} instead.",
        package.string(), package.parent_path().string()));
}

std::string read_kernel(const fs::path& kernel) {
    try {
        return read_file(kernel, most_kernel_bytes);
    } catch (const std::system_error& error) {
        throw CannotInit(
            fmt::format("Cannot read {}: {}.", kernel.string(), error.code().message()));
    }
}

void write_new_files(const fs::path& folder, const std::map<fs::path, std::string>& files) {
    for (const auto& [path, text] : files) {
        if (!fs::exists(fs::symlink_status(path))) continue;
        throw CannotInit(path.string() +
                         " exists already. Remove it, or choose a folder with --out.");
    }
    try {
        fs::create_directories(folder);
        for (const auto& [path, text] : files) write_file(path, text);
    } catch (const std::system_error& error) {
        std::error_code never_made;
        for (const auto& file : files) fs::remove(file.first, never_made);  // or a retry is refused
        const std::string message =
            fmt::format("Cannot write to {}: {}.", folder.string(), error.code().message());
        if (error.code() == std::errc::not_a_directory) throw CannotInit(message);
        throw std::runtime_error(message);
    }
}

}  // namespace

Scaffold write_scaffold(const InitOptions& options) {
    Reference reference = read_reference(options.function, options.inputs, options.constructor);
    if (reference.package) require_in_sight(*reference.package, options.folder);
    const auto named = [&](const char* ending) {
        return (fs::path(options.folder) / (reference.name + ending)).lexically_normal();
    };
    Scaffold scaffold{named("_problem.py"), named("_candidate.py"),
                      options.kernel.value_or(named(".cu")), guess_limits(reference)};
    const std::string sizes = name_sizes(reference);
    std::map<fs::path, std::string> files;
    if (!options.kernel) files[scaffold.kernel] = first_kernel(reference);
    const EntryPoint entry =
        find_entry_point(options.kernel ? read_kernel(scaffold.kernel) : files[scaffold.kernel],
                         reference, options.entry);
    files[scaffold.problem] = problem_text(reference, sizes, options.folder);
    files[scaffold.candidate] = candidate_text(reference, entry, scaffold.kernel, options.folder);
    write_new_files(options.folder, files);

    if (reference.inputs_guessed)
        scaffold.guesses.push_back("The inputs in " + scaffold.problem.string() + " are a guess.");
    if (!reference.module_dtype.empty())
        scaffold.guesses.push_back("The module is cast to " + reference.module_dtype +
                                   ", like its inputs.");
    if (entry.guessed)
        scaffold.guesses.push_back("The launch in " + scaffold.candidate.string() + " is a guess.");
    return scaffold;
}

}  // namespace warpjudge

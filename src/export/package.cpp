#include "export/package.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <regex>

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "display/verdict_text.hpp"
#include "sandbox/python.hpp"

namespace warpjudge {
namespace {

// Its first line marks a folder as an export.
constexpr std::string_view pyproject = R"(# Written by `warpjudge export`, which may replace it.
[build-system]
requires = []
build-backend = "_backend"
backend-path = ["."]
)";

constexpr std::string_view readme = R"(# {0}

A kernel for `{1}`, which warpjudge has accepted. Install this folder with pip, and then:

```python
import {0}

swapped = {0}.apply(model)
```

{2}

Any other call goes to the module's own `forward`. `{0}.verdict` holds the whole verdict:

```
{3}```
)";

fs::path common_folder(const fs::path& one, const fs::path& other) {
    const auto end = std::ranges::mismatch(one, other).in1;
    fs::path common;
    for (auto part = one.begin(); part != end; ++part) common /= *part;
    return common;
}

/// The files keep their places relative to each other, since that is how they find each other.
Texts source_files(const Request& request, const KernelSurvey& survey) {
    const bool stands_alone = survey.files.empty();
    const auto place_of = [&](const Source& source, const char* plain_name) {
        return stands_alone ? fs::path("/") / plain_name
                            : fs::absolute(source.path).lexically_normal();
    };
    const fs::path problem = place_of(request.problem, "problem.py");
    const fs::path candidate = place_of(request.candidate.value(), "candidate.py");
    Texts files = survey.files;
    files[problem] = request.problem.text;
    files[candidate] = request.candidate->text;

    fs::path root = problem.parent_path();
    for (const auto& [path, contents] : files)
        root = common_folder(root, fs::path(path).parent_path());
    if (!stands_alone) {
        for (const auto& [name, folder] : survey.modules) root = common_folder(root, folder);
    }
    // Other files than modules may be opened by a path from the working folder.
    const fs::path working = fs::current_path();
    const auto is_data = [](const auto& file) { return !file.first.ends_with(".py"); };
    const auto is_in_working = [&](const auto& file) {
        return lies_in(file.first, working.string());
    };
    const bool keeps_working_folder =
        std::ranges::any_of(survey.files, is_data) && std::ranges::any_of(files, is_in_working);
    if (keeps_working_folder) root = common_folder(root, working);

    const auto within = [&](const fs::path& path) {
        return path.lexically_relative(root).string();
    };
    OrderedJson places{
        {"problem", within(problem)},
        {"candidate", within(candidate)},
        {"working_folder", keeps_working_folder ? OrderedJson(within(working)) : OrderedJson()},
        {"modules", OrderedJson::object()}};
    if (!stands_alone) {
        for (const auto& [name, folder] : survey.modules) places["modules"][name] = within(folder);
    }
    Texts shipped{{"sources.json", dump(places, 2) + "\n"}};
    for (auto& [path, contents] : files) shipped["sources/" + within(path)] = std::move(contents);
    return shipped;
}

/// For Hugging Face's `kernels`.
std::string hub_metadata(const std::string& name, const Hardware& hardware) {
    OrderedJson backend{{"type", hardware.gpu ? "cuda" : "cpu"}};
    if (hardware.compute_capability)
        backend["archs"] = OrderedJson::array({*hardware.compute_capability});
    const OrderedJson metadata{{"name", replace_all(name, "_", "-")},
                               {"id", name},
                               {"version", 1},
                               {"license", "unknown"},
                               {"python-depends", OrderedJson::array()},
                               {"backend", backend}};
    return dump(metadata, 2) + "\n";
}

/// For pip. The version tells different kernels of one name apart.
std::string core_metadata(const std::string& name, const Texts& code, const KernelSurvey& survey) {
    constexpr size_t digits = 12;
    std::string hashes;
    for (const auto& [path, contents] : code) hashes += sha256_hex(contents);
    std::string text = fmt::format(
        "Metadata-Version: 2.2\nName: {}\nVersion: 1.0+h{}\nSummary: A kernel for {}\n"
        "Requires-Python: >=3.10\nRequires-Dist: torch>=2.10\n",
        name, sha256_hex(hashes).substr(0, digits), survey.class_name);
    for (const std::string& other : survey.requirements) text += "Requires-Dist: " + other + "\n";
    return text;
}

}  // namespace

Texts runtime_files_for(const std::string& name) {
    if (!std::regex_match(shorten(name, 64), std::regex("[a-z][a-z0-9_]*[a-z0-9]"))) {
        refuse(fmt::format("--name must be a name to import, such as fast_norm, not '{}'.",
                           shorten(name, 64)),
               "Use 2 to 64 small letters, digits and underscores.");
    }
    try {
        return call_script("_export.runtime_files", Json::array({name})).get<Texts>();
    } catch (const ScriptFailed& error) {
        refuse(error.what());
    }
}

Package make_package(const std::string& name, const Texts& runtime, const Request& request,
                     const Verdict& verdict, const KernelSurvey& survey) {
    const Hardware& hardware = verdict.hardware.value();
    Texts code = source_files(request, survey);
    code.insert(runtime.begin(), runtime.end());
    code.erase("_backend.py");
    code["__init__.py"] = code.extract("_package.py").mapped();
    code["judged.json"] = survey.judged + "\n";
    code["verdict.json"] = dump(to_stored(verdict), 2) + "\n";
    code["metadata.json"] = hub_metadata(name, hardware);

    Package package{hardware.gpu ? "build/torch-cuda" : "build/torch-cpu",
                    {{"pyproject.toml", std::string(pyproject)},
                     {"_backend.py", runtime.at("_backend.py")},
                     {"PKG-INFO", core_metadata(name, code, survey)}}};
    package.files["README.md"] =
        fmt::format(readme, name, survey.class_name,
                    fmt::join(describe_coverage(verdict, survey), "\n"), to_text(verdict, {}));
    for (auto& [path, contents] : code)
        package.files[package.code_folder + "/" + path] = std::move(contents);
    return package;
}

void require_free_folder(const fs::path& folder) {
    std::error_code error;
    if (!fs::exists(fs::symlink_status(folder, error))) return;
    if (fs::is_directory(folder, error) && fs::is_empty(folder, error)) return;
    const std::string_view mark = pyproject.substr(0, pyproject.find('\n'));
    if (read_left_file(folder / "pyproject.toml", mark.size()) == mark) return;
    refuse(fmt::format(
               "--out needs a new or empty folder, or an earlier export, and {} is none of these.",
               folder.string()),
           "Name another folder.");
}

void write_package(const Package& package, const fs::path& folder) {
    fs::create_directories(folder);
    // This comes first, so that an export that was cut short can be made again.
    publish_file(folder / "pyproject.toml", pyproject);
    for (const char* earlier : {"build/torch-cpu", "build/torch-cuda"})
        fs::remove_all(folder / earlier);
    for (const auto& [path, contents] : package.files) {
        fs::create_directories((folder / path).parent_path());
        replace_file(folder / path, contents);
    }
}

std::vector<std::string> describe_coverage(const Verdict& verdict, const KernelSurvey& survey) {
    const auto& capability = verdict.hardware.value().compute_capability;
    std::vector<std::string> lines{
        fmt::format("It runs on {}, for the {} of shapes and dtypes that {} judged.",
                    capability ? "GPUs of compute capability " + *capability : "the CPU",
                    count_of(survey.calls, "set"), survey.calls == 1 ? "was" : "were")};
    if (!survey.settings.empty())
        lines.push_back(fmt::format("A module must have {}.", fmt::join(survey.settings, ", ")));
    if (!verdict.backward)
        lines.emplace_back("Its gradients were not judged, so call it under torch.no_grad().");
    if (capability && survey.graph_safe.size() < (verdict.backward ? 2U : 1U)) {
        lines.push_back(
            fmt::format("Its {} pass was not seen to work in a CUDA graph, so it runs only on the "
                        "default stream.",
                        survey.graph_safe.empty() ? "forward" : "backward"));
    }
    if (std::ranges::count(survey.requirements, "warpjudge") > 0)
        lines.emplace_back("It imports warpjudge, so the package depends on that.");
    lines.emplace_back("It holds the problem and the candidate as source.");
    std::vector<std::string> names;
    names.reserve(survey.files.size());
    for (const auto& [path, contents] : survey.files) names.push_back(fs::path(path).filename());
    if (!names.empty())
        lines.push_back(fmt::format("It also holds copies of {}.", fmt::join(names, ", ")));
    return lines;
}

}  // namespace warpjudge

#include "problem/formats/sol_solution.hpp"

#include <climits>
#include <set>

#include "problem/formats/sol.hpp"
#include "sandbox/view.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_solution_files = 256;
constexpr size_t most_solution_file_bytes = size_t{2} << 20;

constexpr std::array<std::string_view, 2> solution_bindings{"torch", "tvm-ffi"};
constexpr std::array<std::string_view, 8> native_endings{".cu",  ".cuh", ".cpp", ".cc",
                                                         ".cxx", ".c",   ".h",   ".hpp"};

std::string inner_path(const Entry& entry, const std::string& path) {
    const std::string normal = fs::path(path).lexically_normal();
    if (std::ranges::count(split(path, '/'), "..") > 0 || !is_inner_path(normal)) {
        entry.fail(fmt::format("must name a file within the solution's folder, not {}",
                               shorten(dump(Json(path)), 200)));
    }
    return normal;
}

std::string content_of(const Entry& source, const std::string& path,
                       const std::optional<fs::path>& file) {
    const Entry content = source["content"];
    if (content && !content.is_empty_text()) return content.text();
    const fs::path folder = file ? real_path_of(fs::absolute(*file).parent_path()) : "";
    const std::string beside = file ? real_path_of(folder / path) : "";
    if (beside.empty() || !fs::is_regular_file(beside)) {
        if (content) return "";
        content.fail(fmt::format("is missing, and no {} lies beside the solution", path));
    }
    if (!lies_in(beside, folder.string()))
        source["path"].fail("is a link that leaves the solution's folder");
    const std::string ending = fs::path(beside).extension();
    if (ending != ".py" && std::ranges::count(native_endings, ending) == 0)
        content.fail("is missing, and only Python, C++ and CUDA are read from beside the solution");
    return read_text(beside, most_solution_file_bytes);
}

std::vector<Bundle::File> read_sources(const Entry& sources, const std::optional<fs::path>& file) {
    if (sources.json().size() > most_solution_files)
        sources.fail(fmt::format("has more than {} files", most_solution_files));
    std::vector<Bundle::File> files;
    for (const Entry& source : sources.items()) {
        const std::string path = inner_path(source["path"], source["path"].text());
        for (const Bundle::File& other : files) {
            if (lies_in(path, other.path) || lies_in(other.path, path))
                source["path"].fail(
                    fmt::format("is {}, and {} is there already", path, other.path));
        }
        const std::string text = content_of(source, path, file);
        files.push_back({path, replace_all(without_byte_order_mark(text), "\r\n", "\n")});
    }
    return files;
}

/// Such a solution may use the toolkit's libraries without having any .cu file.
bool names_cuda(const Entry& spec) {
    if (spec["language"]) return spec["language"].text() == "cuda";
    return !spec["languages"].texts().empty();
}

/// SOL-ExecBench's defaults hold only for what a `compile_options` leaves out.
void add_compile_options(const Entry& spec, OrderedJson& details) {
    const Entry options = spec["compile_options"];
    const auto flags = [&](const char* key, std::vector<std::string> usual) {
        if (options && options[key]) usual = options[key].texts();
        details[key] = usual;
    };
    flags("cflags", {});
    flags("cuda_cflags", options ? std::vector<std::string>{"-O3", "--use_fast_math"}
                                 : std::vector<std::string>());
    flags("ld_flags", {"-lcuda"});
}

}  // namespace

bool is_inner_path(const std::string& path) {
    const auto is_name = [](const std::string& part) {
        return !part.empty() && part != "." && part != ".." && part.size() <= NAME_MAX;
    };
    return !path.empty() && path.size() < PATH_MAX / 4 && !path.ends_with('/') &&
           std::ranges::none_of(path, [](unsigned char c) { return c < ' '; }) &&
           std::ranges::all_of(split(path, '/'), is_name);
}

Bundle read_solution(const Entry& solution, const std::optional<fs::path>& file) {
    const Entry spec = solution["spec"];
    const Entry entry = spec["entry_point"];
    const size_t colons = entry.text().find("::");
    if (colons == std::string::npos || colons != entry.text().rfind("::") ||
        entry.text().ends_with("::"))
        entry.fail(
            fmt::format("must look like main.py::run, not '{}'", shorten(entry.text(), 200)));
    const std::string main_path = inner_path(entry, entry.text().substr(0, colons));

    std::vector<Bundle::File> files = read_sources(solution["sources"], file);
    const auto main = std::ranges::find(files, main_path, &Bundle::File::path);
    if (main == files.end())
        entry.fail(fmt::format("names {}, which is not in `sources`", main_path));
    std::rotate(files.begin(), main, main + 1);

    // SOL-ExecBench lists `languages`, and FlashInfer-Bench names one `language`.
    const bool is_sols = !spec["language"];
    const std::string ending = fs::path(main_path).extension();
    std::string binding = "python";
    if (ending != ".py") {
        if (std::ranges::count(native_endings, ending) == 0)
            entry.fail(fmt::format("names {}, which is neither Python, C++ nor CUDA", main_path));
        binding = is_sols ? "torch" : "tvm-ffi";
        if (spec["binding"]) binding = spec["binding"].one_of(solution_bindings);
    }
    const Entry style = spec["destination_passing_style"];
    OrderedJson details{{"name", solution["name"].text()},
                        {"definition", solution["definition"].text()},
                        {"is_sols", is_sols},
                        {"function", entry.text().substr(colons + 2)},
                        {"binding", binding},
                        {"takes_destinations", !style || style.flag()},
                        {"names_cuda", names_cuda(spec)}};
    add_compile_options(spec, details);
    return {std::string(solution_format), std::move(files), "", details};
}

}  // namespace warpjudge

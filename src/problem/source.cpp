#include "problem/source.hpp"

#include <fmt/format.h>
#include <utf8.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "problem/formats/gpu_mode.hpp"
#include "problem/formats/sol.hpp"
#include "problem/markdown.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_source_bytes = size_t{2} << 20;

[[noreturn]] void refuse_file(const std::string& message) {
    throw Rejection{{codes::unreadable_file, message}};
}

void refuse_native_source(const std::string& path) {
    constexpr std::array native{".cu", ".cuh", ".cpp", ".cc", ".cxx", ".c", ".h", ".hpp"};
    if (std::ranges::count(native, fs::path(path).extension().string()) == 0) return;
    throw Rejection{{codes::unreadable_file,
                     path + " is C++ or CUDA source, and a Python file is needed here.",
                     "`warpjudge init FILE.py:FUNCTION " + path +
                         "` writes a problem and a candidate around it."}};
}

void refuse_table(const std::string& path) {
    if (!path.ends_with(".jsonl") && !path.ends_with(".parquet")) return;
    throw Rejection{
        {codes::unreadable_file, path + " is a table, and one file is needed here.",
         "`audit`, `sweep`, `rejudge` and `dataset problems` take a table of problems."}};
}

std::string read_bytes(const std::string& path) {
    refuse_native_source(path);
    refuse_table(path);
    for (const auto read_format : {read_sol_path, read_gpu_mode_path}) {
        if (const std::optional<Bundle> bundle = read_format(path)) return bundle->to_text();
    }
    try {
        return read_file(path, most_source_bytes + 1);
    } catch (const std::system_error& error) {
        refuse_file(fmt::format("Cannot read {}: {}.", path, error.code().message()));
    }
}

SourceFile decode_source(const std::string& path, const std::string& bytes) {
    if (bytes.size() > most_source_bytes) refuse_file(path + " is larger than 2 MiB.");
    if (!utf8::is_valid(bytes) || bytes.find('\0') != std::string::npos)
        refuse_file(path + " is not UTF-8 text.");
    const std::string text =
        replace_all(replace_all(without_byte_order_mark(bytes), "\r\n", "\n"), "\r", "\n");
    Source source{path, text};
    if (!bundle_in(source)) {
        const std::optional<Bundle> bundle = read_sol_text(source);
        source.text = bundle ? bundle->to_text() : without_markdown(text);
    }
    return {std::move(source), sha256_hex(bytes)};
}

}  // namespace

const SourceFile& SourceFiles::read(const std::string& path) {
    if (const auto known = files_.find(path); known != files_.end()) return known->second;
    SourceFile file = decode_source(path, is_given(path) ? given_.at(path) : read_bytes(path));
    if (!is_given(path)) {
        const fs::path whole = fs::absolute(path);
        file.source.folder =
            (fs::is_directory(whole) ? whole / "" : whole).lexically_normal().parent_path();
    }
    return files_.emplace(path, std::move(file)).first->second;
}

void SourceFiles::give(const std::string& path, std::string bytes) {
    files_.erase(path);
    given_[path] = std::move(bytes);
}

std::optional<Location> locate(const Source& whole, int line) {
    if (line < 1) return std::nullopt;
    const std::optional<Bundle> bundle = bundle_in(whole);
    for (const Bundle::File& file :
         bundle ? bundle->files : std::vector{Bundle::File{whole.path, whole.text}}) {
        const std::vector<std::string> lines = split(file.text, '\n');
        if (line <= std::ssize(lines))
            return Location{file.path, line, shorten(trim(lines[line - 1]), 200)};
        line -= 1 + static_cast<int>(std::ranges::count(file.text, '\n'));
        if (line < 1) break;
    }
    return std::nullopt;
}

}  // namespace warpjudge

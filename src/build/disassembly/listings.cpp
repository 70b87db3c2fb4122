#include "build/disassembly/listings.hpp"

#include <algorithm>
#include <optional>

#include "base/text.hpp"
#include "build/split/tokens.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_architecture_bytes = 16;

/// The word that follows `marker`, or nothing.
std::string word_after(std::string_view line, std::string_view marker) {
    const size_t start = line.find(marker);
    if (start == std::string_view::npos) return "";
    const std::string rest = trim(line.substr(start + marker.size()));
    return rest.substr(0, rest.find_first_of(" \t,(\""));
}

/// Cubins from before CUDA 13 have flags in place of a target.
std::optional<std::string> architecture_in(const std::string& line) {
    if (line.starts_with(".target"))
        return shorten(word_after(line, ".target"), most_architecture_bytes);
    if (!line.starts_with(".headerflags") || !contains(line, "EF_CUDA_SM")) return std::nullopt;
    return "sm_" + shorten(word_after(line, "EF_CUDA_SM"), most_architecture_bytes) +
           (contains(line, "EF_CUDA_ACCELERATORS") ? "a" : "");
}

/// A kernel ends in a branch to itself that is never reached, and NOPs up to its alignment.
std::string join_without_padding(std::vector<std::string> lines) {
    const auto is_filler = [](const std::string& line) {
        return line.ends_with(':') || line.ends_with(" NOP;") || line.ends_with(" NOP ;");
    };
    while (!lines.empty() && is_filler(lines.back())) lines.pop_back();
    if (lines.size() >= 2) {
        const std::string& label = lines[lines.size() - 2];
        const std::string branch = "BRA `(" + label.substr(0, label.size() - 1) + ")";
        if (contains(lines.back(), branch)) lines.resize(lines.size() - 2);
    }
    std::string text;
    for (const std::string& line : lines) text += line + "\n";
    return text;
}

}  // namespace

std::vector<Listing> split_sass(std::string_view output) {
    std::vector<Listing> kernels;
    std::string architecture;
    std::string symbol;  // empty in the section of a function that is not a kernel
    std::vector<std::string> lines;
    const auto end_section = [&] {
        if (!symbol.empty()) kernels.push_back({symbol, architecture, join_without_padding(lines)});
        symbol.clear();
        lines.clear();
    };
    for (const std::string& indented : split(output, '\n')) {
        const std::string line = trim(indented);
        if (const auto named = architecture_in(line)) {
            architecture = *named;
        } else if (line.starts_with(".section\t") || line.starts_with(".section ")) {
            end_section();
        } else if (line.starts_with(".other") && contains(line, "STO_CUDA_ENTRY")) {
            symbol = word_after(line, ".other");
        } else if (line.starts_with("/*")) {
            lines.push_back("  " + line);
        } else if (line.ends_with(':') && starts_with_any(line, {".L", "$"})) {
            lines.push_back(line);
        }
    }
    end_section();
    return kernels;
}

std::vector<Listing> split_ptx(std::string_view modules) {
    std::vector<Listing> kernels;
    std::string architecture;
    std::optional<Listing> open;
    ptrdiff_t depth = 0;  // inline assembly closes its braces at the start of a line too
    for (const std::string& line : split(modules, '\n')) {
        const std::string code = trim(line.substr(0, line.find("//")));
        if (const auto named = architecture_in(code)) architecture = *named;
        if (starts_with_any(code, {".entry ", ".visible .entry ", ".weak .entry "})) {
            open = Listing{word_after(code, ".entry"), architecture, ""};
            depth = 0;
        }
        if (depth == 0 && code == ";") open.reset();  // it was only declared
        if (!open) continue;
        open->text += line + "\n";
        depth += std::ranges::count(code, '{') - std::ranges::count(code, '}');
        if (depth == 0 && contains(code, "}")) {
            kernels.push_back(std::move(*open));
            open.reset();
        }
    }
    return kernels;
}

}  // namespace warpjudge

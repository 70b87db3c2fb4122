#include "build/split/launches.hpp"

#include <fmt/format.h>

#include "build/split/cuda_source.hpp"

namespace warpjudge {
namespace {

constexpr const char* unreadable_launch = "a launch has a form that only nvcc can read";

/// The tokens of `ns::kernel<T>`, `table[i]` or `(*pointer)` before the `<<<` at `end`.
Tokens callee_before(Tokens code, size_t end) {
    size_t start = end;
    while (start > 0) {
        if (is_one_of(code[start - 1].text, {">", "]", ")"})) {
            const bool parenthesised = code[start - 1] == ")";
            start = opening_bracket(code, start - 1);
            if (start == code.size()) throw NeedsStockBuild(unreadable_launch);
            if (parenthesised) break;
            continue;
        }
        if (!code[start - 1].is_word() || is_one_of(code[start - 1].text, {"else", "return"}))
            break;
        --start;
        if (start == 0 || !is_one_of(code[start - 1].text, {"::", ".", "->"})) break;
        --start;
    }
    if (start == end || (start > 0 && code[start - 1] == "#")) {
        throw NeedsStockBuild(unreadable_launch);
    }
    return code.subspan(start, end - start);
}

/// The index of the `>>>` before the arguments.
size_t configuration_end(Tokens code, size_t start) {
    for (size_t i = start; i + 3 < code.size() && code[i] != ";"; ++i) {
        if (code[i] == "(" || code[i] == "{") i = closing_bracket(code, i);
        if (i + 3 >= code.size()) break;
        const bool joined = code[i + 2].text.data() == code[i].text.data() + 2;
        if (joined && code[i] == ">" && code[i + 1] == ">" && code[i + 2] == ">" &&
            code[i + 3] == "(") {
            return i;
        }
    }
    return code.size();
}

void rewrite_launch(Rewriter& rewriter, Tokens code, size_t open, const Words& functions) {
    const size_t close = configuration_end(code, open);
    const size_t last = close == code.size() ? close : closing_bracket(code, close + 3);
    if (last == code.size()) throw NeedsStockBuild(unreadable_launch);
    const Tokens callee = callee_before(code, open);
    if (functions.contains(callee.front().text) || functions.contains(callee.back().text)) {
        throw NeedsStockBuild("it launches a function that is not a kernel");
    }
    rewriter.erase(callee);
    rewriter.replace(code[open], "(__cudaPushCallConfiguration(");
    rewriter.erase(code.subspan(close, 2));
    rewriter.replace(code[close + 2], ") ? (void)0 : " + spell(callee));
    rewriter.replace(code[last], "))");
}

bool is_called(Tokens code, size_t name) {
    size_t next = name + 1;
    if (next < code.size() && code[next] == "<") next = closing_bracket(code, next) + 1;
    return next < code.size() && code[next] == "(";
}

}  // namespace

void rewrite_launches(Rewriter& rewriter, Tokens code, const Words& kernels,
                      const Words& functions) {
    for (size_t i = 0; i < code.size(); ++i) {
        if (code[i] == "<<<") rewrite_launch(rewriter, code, i, functions);
        if (kernels.contains(code[i].text) && is_called(code, i)) {
            throw NeedsStockBuild(fmt::format("it calls {} without <<<>>>", code[i].text));
        }
    }
}

}  // namespace warpjudge

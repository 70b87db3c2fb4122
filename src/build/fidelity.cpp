#include "build/fidelity.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "build/split/implicit_headers.hpp"

namespace warpjudge {
namespace {

bool is_extension_header(const Directive& directive) {
    return is_one_of(directive.header(), {"torch/extension.h", "torch/torch.h"});
}

const Token* find_header(const Lexed& source, std::initializer_list<std::string_view> prefixes) {
    const auto found = std::ranges::find_if(source.directives, [&](const Token& token) {
        return starts_with_any(Directive(token).header(), prefixes);
    });
    return found == source.directives.end() ? nullptr : &*found;
}

const Token* find_extension_header(const Lexed& source) {
    return find_header(source, {"torch/extension.h", "torch/torch.h"});
}

const Token* find_pytorch_header(const Lexed& source) {
    return find_header(source, {"torch/", "ATen/", "c10/", "pybind11/"});
}

/// The header with which a source comes to have all that it uses of the lean ones.
const Token* find_lean_header(const Lexed& source) {
    if (const Token* header = find_header(
            source, {"torch/extension.h", "torch/torch.h", "torch/all.h", "torch/types.h"}))
        return header;
    const bool lacks_library = find_header(source, {"torch/library.h"}) == nullptr &&
                               std::ranges::any_of(source.code, [](const Token& token) {
                                   return token.text.starts_with("TORCH_LIBRARY");
                               });
    if (lacks_library || mentions(source.code, "torch")) return nullptr;
    return find_header(source, {"ATen/ATen.h"});
}

/// A macro that is defined before `header`, and that the header's own code mentions.
std::optional<std::string> macro_disturbing(const Token& header, const Lexed& source,
                                            const Vocabulary& stock) {
    for (const Token& token : Tokens(source.directives.data(), &header)) {
        const Directive directive(token);
        if (directive.name != "define" || directive.operands.empty()) continue;
        const std::string_view name = directive.operands[0].text;
        if (stock.words.contains(name)) return std::string(name);
    }
    return std::nullopt;
}

bool is_library_namespace(std::string_view word) {
    return is_one_of(word, {"std", "at", "c10", "torch", "thrust", "cuda", "cub"});
}

/// Whether the stock headers lack a name that a compiler did not know. `known` are the names that
/// it could have meant there.
bool is_unknown_to_stock(std::string_view name, Tokens line, const WordList& known,
                         const Half& half, const Vocabulary& stock) {
    // The compilers' own built-in names are in no header.
    if (half.hidden_names.contains(name) || starts_with_any(name, {"__builtin", "__nv"}))
        return false;
    if (!known.contains(name)) return true;
    // They have the `a` of `a::b::c`, but may have no `c` at all.
    size_t at = std::find(line.begin(), line.end(), name) - line.begin();
    const size_t start = at;
    while (at + 2 < line.size() && line[at + 1] == "::") at += 2;
    return at != start && !stock.words.contains(line[at].text);
}

/// Neither qualified nor called, so that only a `using` could find it in a namespace.
bool is_plain_use(std::string_view name, Tokens line) {
    for (size_t i = 0; i < line.size(); ++i) {
        if (line[i] != name) continue;
        if (i > 0 && is_one_of(line[i - 1].text, {"::", ".", "->"})) return false;
        if (i + 1 == line.size() || is_one_of(line[i + 1].text, {"(", "<", "::"})) return false;
    }
    return mentions(line, name);
}

bool is_certain_on_device(const CompileError& error, Tokens line, const Half& half,
                          const Vocabulary& stock) {
    const bool uses_libraries =
        std::any_of(half.words.begin(), half.words.end(), is_library_namespace);
    if (const auto name = unknown_name_in(error.message)) {
        return is_unknown_to_stock(*name, line, uses_libraries ? stock.declared : stock.globals,
                                   half, stock);
    }
    if (contains(error.message, "c10::") || contains(error.message, "std::")) return false;
    for (size_t i = 0; i < line.size(); ++i) {
        const bool qualifies = i + 1 < line.size() && line[i + 1] == "::";
        if (qualifies && stock.declared.contains(line[i].text)) return false;
        if (half.hidden_names.contains(line[i].text)) return false;
    }
    return !contains(error.message, "not defined") && !contains(error.message, "template") &&
           !contains(error.message, "incomplete");
}

/// Whether nvcc's own headers might give the line an overload or a conversion that it lacks here.
bool may_need_nvcc(const CompileError& error, Tokens line, const Half& half) {
    const bool names_cudas = std::any_of(line.begin(), line.end(), [&](const Token& token) {
        return half.hidden_names.contains(token.text) ||
               starts_with_any(token.text, {"__", "cuda"});
    });
    return names_cudas || contains(error.message, "warpjudge") ||
           contains(error.message, "__half") || contains(error.message, "__nv_") ||
           contains(error.message, "deleted function");
}

}  // namespace

bool includes_pytorch(const Lexed& source) {
    return find_pytorch_header(source) != nullptr;
}

void require_lean_headers(const Lexed& source, const Vocabulary& stock) {
    const Token* header = find_lean_header(source);
    if (header == nullptr) throw NeedsStockBuild("it includes only a part of PyTorch's headers");
    if (const auto macro = macro_disturbing(*header, source, stock))
        throw NeedsStockBuild("it defines " + *macro + " before PyTorch's headers");
    for (const Token& token : source.code) {
        if (token.text.data() > header->text.data()) break;
        if (is_one_of(token.text, {"torch", "at", "c10"}))
            throw NeedsStockBuild("it uses PyTorch before it includes it");
    }
}

bool starts_with_extension_header(const Lexed& source, const Vocabulary& stock) {
    const Token* header = find_extension_header(source);
    if (header == nullptr || macro_disturbing(*header, source, stock)) return false;
    if (!source.code.empty() && source.code[0].text.data() < header->text.data()) return false;
    return std::none_of(source.directives.data(), header,
                        [](const Token& token) { return Directive(token).name.starts_with("if"); });
}

std::optional<std::string> word_needing_full_headers(const Lexed& source, const Vocabulary& stock) {
    // pybind11 by itself would bind a tensor without an error, and fail to convert it when called.
    if (find_header(source, {"pybind11/", "torch/python.h"}) != nullptr) return "pybind11";
    const Token* header = find_extension_header(source);
    if (header == nullptr) return std::nullopt;
    if (auto macro = macro_disturbing(*header, source, stock)) return macro;
    for (const Tokens tokens : {Tokens(source.code), Tokens(source.directives)}) {
        for (const std::string_view word : words_in(tokens)) {
            if (stock.beyond_lean.contains(word) && stock.macros.contains(word))
                return std::string(word);
        }
    }
    for (const Declaration& declaration : outline_of(source.code).declarations) {
        for (const std::string_view name : declaration.names) {
            const bool clashes = declaration.global && stock.beyond_lean.contains(name);
            if (clashes && name != "PYBIND11_MODULE") return std::string(name);
        }
    }
    return std::nullopt;
}

void refuse_clashes(const CudaSource& source, const Vocabulary& stock) {
    for (const Item& item : source.items) {
        if (!item.global || !item.parameters.empty()) continue;
        for (const std::string_view name : item.names) {
            // These are often declared again, and alike.
            const bool repeats = item.tokens[0] == "namespace" ||
                                 (item.tokens[0] == "using" && !mentions(item.tokens, "=")) ||
                                 (is_one_of(item.tokens[0].text, {"using", "typedef"}) &&
                                  starts_with_any(name, {"uint", "ushort", "ulong"}));
            if (repeats || !stock.globals.contains(name)) continue;
            throw NeedsStockBuild(fmt::format("it declares {}, as PyTorch's headers do", name));
        }
    }
}

std::string macro_guards(const Half& half, const Vocabulary& stock) {
    std::string guards;
    for (const std::string& word : half.words) {
        // Those with two underscores are the compiler's own, and the same in both builds.
        if (!stock.macros.contains(word) || word.starts_with("__")) continue;
        guards += fmt::format("#ifndef {0}\n#error device code uses the macro {0}\n#endif\n", word);
    }
    return guards;
}

std::vector<std::string> headers_left_out(const CudaSource& source) {
    std::vector<std::string> headers;
    for (const Token& token : source.lexed.directives) {
        const Directive directive(token);
        const std::string_view header = directive.header();
        const bool usual = is_extension_header(directive) ||
                           is_one_of(header, {"torch/types.h", "torch/all.h", "torch/library.h",
                                              "ATen/ATen.h", "cuda.h"}) ||
                           header.find_first_of("./") == std::string_view::npos;
        if (!usual && (is_device_header(header) || is_host_header(header, {}))) {
            headers.emplace_back(header);
        }
    }
    return headers;
}

bool is_certain(const CompileError& error, std::string_view line, Likeness likeness,
                const Half& half, const Vocabulary& stock) {
    if (error.file.empty())
        return starts_with_any(error.message, {"ptxas error", "ptxas /", "ptxas ./"});
    if (is_library_file(error.file))
        return likeness == Likeness::exact && !error.file.starts_with('<');
    if (likeness == Likeness::exact) return true;
    const std::vector<Token> tokens = tokenize(line);
    if (!tokens.empty() && tokens[0].kind == Token::Kind::directive) {
        const Directive directive(tokens[0]);
        // Another compiler has other headers of its own.
        const bool any_compiler = likeness != Likeness::light ||
                                  starts_with_any(directive.header(), {"torch", "ATen", "c10"});
        return directive.name == "include" && any_compiler;
    }
    if (likeness == Likeness::device_half) return is_certain_on_device(error, tokens, half, stock);
    if (const auto name = unknown_name_in(error.message)) {
        const bool only_global = !half.words.contains("using") && is_plain_use(*name, tokens);
        return is_unknown_to_stock(*name, tokens, only_global ? stock.globals : stock.declared,
                                   half, stock) &&
               !contains(error.message, "warpjudge");
    }
    return likeness == Likeness::host_half && !may_need_nvcc(error, tokens, half);
}

}  // namespace warpjudge

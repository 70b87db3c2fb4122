#include "build/split/cuda_source.hpp"

#include <algorithm>

namespace warpjudge {
namespace {

using Kind = Item::Kind;

bool is_conditional(std::string_view directive) {
    return starts_with_any(directive, {"if", "el", "endif"});
}

bool names_any(const Item& item, const Words& words) {
    return std::any_of(item.names.begin(), item.names.end(),
                       [&](std::string_view name) { return words.contains(name); });
}

/// Those of PyTorch's names that device code may use.
bool is_device_friendly(std::string_view name) {
    return starts_with_any(name, {"Half", "BFloat16", "PackedTensorAccessor", "RestrictPtrTraits",
                                  "acc_type", "opmath_type"});
}

/// As `namespace cg = cooperative_groups;` does. The host half lacks those libraries.
bool abbreviates_device_library(const Item& item) {
    const Words words = words_in(item.tokens);
    return is_one_of(item.tokens[0].text, {"using", "namespace"}) && !words.contains("at") &&
           !words.contains("c10") && !words.contains("torch") &&
           std::any_of(words.begin(), words.end(), [](std::string_view word) {
               return is_one_of(word, {"nvcuda", "cuda", "cub", "cooperative_groups"});
           });
}

bool may_run_initializer(const Item& item) {
    return item.body.empty() && !mentions(item.head, "constexpr") &&
           !is_one_of(item.tokens[0].text, {"struct", "class", "union", "enum", "typedef", "using",
                                            "template", "namespace"});
}

/// As a macro does that stands for a declaration.
bool starts_with_call(const Declaration& declaration) {
    return declaration.tokens.size() > 1 && declaration.tokens[1] == "(";
}

}  // namespace

CudaSource::CudaSource(std::string source) : text(std::move(source)), lexed(text) {
    read_macros();
    const Outline outline = outline_of(lexed.code);
    const bool has_conditionals =
        std::any_of(lexed.directives.begin(), lexed.directives.end(),
                    [](const Token& token) { return is_conditional(Directive(token).name); });
    plain_ &= outline.balanced || !has_conditionals;
    for (const Declaration& declaration : outline.declarations) {
        items.push_back({declaration, kind_of(declaration)});
        plain_ &= !(starts_with_call(declaration) && macros_.contains(declaration.tokens[0].text));
        plain_ &= !has_conditionals || !cut_by_conditional(declaration);
    }
}

void CudaSource::read_macros() {
    macros_.emplace("C10_HOST_DEVICE", tokenize("__host__ __device__"));
    macros_.emplace("C10_DEVICE", tokenize("__device__"));
    for (const Token& token : lexed.directives) {
        const Directive directive(token);
        if (directive.name != "define" || directive.operands.empty()) continue;
        const Tokens body = Tokens(directive.operands).subspan(1);
        if (mentions(body, "__global__")) throw NeedsStockBuild("a macro defines a kernel");
        plain_ &=
            std::count(body.begin(), body.end(), "{") == std::count(body.begin(), body.end(), "}");
        macros_.emplace(directive.operands[0].text, std::vector(body.begin(), body.end()));
    }
}

Kind CudaSource::kind_of(const Declaration& declaration) const {
    const Words head = expand(declaration.head);
    const bool is_function = !declaration.parameters.empty() || starts_with_call(declaration);
    if (head.contains("__managed__")) throw NeedsStockBuild("it has a __managed__ variable");
    if (head.contains("__global__")) return Kind::kernel;
    if (head.contains("__shared__")) return Kind::device_code;
    if (head.contains("__device__") && head.contains("__host__")) return Kind::shared;
    if (head.contains("__device__") || head.contains("__constant__")) {
        return is_function ? Kind::device_code : Kind::device_variable;
    }
    const bool is_macro = starts_with_call(declaration) && declaration.tokens[0] != "static_assert";
    const bool runs_on_host = !declaration.body.empty() && !head.contains("constexpr");
    return is_macro || runs_on_host ? Kind::host_function : Kind::shared;
}

bool CudaSource::cut_by_conditional(const Declaration& declaration) const {
    int depth = 0;
    for (const Token& token : lexed.directives) {
        if (token.text.data() < declaration.tokens.front().text.data()) continue;
        if (token.text.data() > declaration.tokens.back().text.data()) break;
        const std::string_view name = Directive(token).name;
        if (!is_conditional(name)) continue;
        const bool in_head = token.text.data() < declaration.head.back().text.data();
        if (in_head || (depth == 0 && !name.starts_with("if"))) return true;
        depth += name.starts_with("if") ? 1 : name == "endif" ? -1 : 0;
    }
    return depth != 0;
}

bool CudaSource::needs_host_libraries(Tokens tokens) const {
    for (size_t i = 0; i < tokens.size(); ++i) {
        const std::string_view word = tokens[i].text;
        if (word == "Tensor" ||
            starts_with_any(word, {"cublas", "cudnn", "cusparse", "cusolver"})) {
            return true;
        }
        if (!is_one_of(word, {"torch", "at", "c10", "py", "pybind11"})) continue;
        const bool qualifies = i + 2 < tokens.size() && tokens[i + 1] == "::";
        if (qualifies ? !is_device_friendly(tokens[i + 2].text)
                      : word.starts_with("py") && mentions(tokens, "namespace")) {
            return true;
        }
    }
    return false;
}

void CudaSource::add_words(Words& words, const Words& more) const {
    std::vector<std::string_view> waiting(more.begin(), more.end());
    while (!waiting.empty()) {
        const std::string_view word = waiting.back();
        waiting.pop_back();
        if (!words.insert(word).second) continue;
        for (auto [macro, end] = macros_.equal_range(word); macro != end; ++macro) {
            for (const std::string_view inner : words_in(macro->second)) waiting.push_back(inner);
        }
    }
}

Words CudaSource::expand(Tokens tokens) const {
    Words words;
    add_words(words, words_in(tokens));
    return words;
}

/// `part_of` gives the tokens of an item that belong in this half, if any.
template <class PartOf>
void CudaSource::add_what_is_named(Selection& selection, PartOf part_of) const {
    for (const Item* item : selection.items) add_words(selection.words, words_in(part_of(*item)));
    for (size_t before = items.size() + 1; before != selection.items.size();) {
        before = selection.items.size();
        for (const Item& item : items) {
            if (selection.items.contains(&item) || !names_any(item, selection.words)) continue;
            const Tokens part = part_of(item);
            if (!part.empty()) selection.items.insert(&item);
            add_words(selection.words, words_in(part));
        }
    }
}

Selection CudaSource::device_selection(const Words& more) const {
    // A host function comes as a prototype, so that nvcc can refuse a call to it in its own words.
    const auto part_of = [this](const Item& item) {
        const Tokens part = item.kind == Kind::host_function ? item.head : item.tokens;
        const bool optional = item.kind == Kind::host_function || item.kind == Kind::shared;
        return optional && needs_host_libraries(part) ? Tokens() : part;
    };
    Selection selection;
    add_words(selection.words, more);
    for (const Token& token : lexed.directives) {
        const Directive directive(token);
        if (is_conditional(directive.name))
            add_words(selection.words, words_in(directive.operands));
    }
    for (const Item& item : items) {
        const bool nameless = item.kind == Kind::shared && item.names.empty();
        const bool on_device = item.kind != Kind::shared && item.kind != Kind::host_function;
        if (on_device || abbreviates_device_library(item) || (nameless && !part_of(item).empty()))
            selection.items.insert(&item);
    }
    add_what_is_named(selection, part_of);
    for (const Item& item : items) {
        // Without a specialization, nvcc would silently take the general template.
        const bool left_out =
            item.kind == Kind::shared && item.is_template() && !selection.items.contains(&item);
        if (left_out && names_any(item, selection.words)) {
            throw NeedsStockBuild("device code uses a template that needs PyTorch's headers");
        }
    }
    return selection;
}

Selection CudaSource::host_selection(const Words& more) const {
    const Selection device = device_selection({});
    Selection selection;
    add_words(selection.words, more);
    for (const Item& item : items) {
        const bool always =
            item.kind == Kind::kernel || item.kind == Kind::host_function ||
            (item.kind == Kind::shared && (item.names.empty() || may_run_initializer(item)));
        if (always || !device.items.contains(&item)) selection.items.insert(&item);
    }
    add_what_is_named(selection, [](const Item& item) {
        if (item.kind == Kind::device_code) return Tokens();
        return item.kind == Kind::kernel ? item.head : item.tokens;
    });
    return selection;
}

bool CudaSource::hides_parameters(Tokens parameters) const {
    const auto is_within = [&](const Token& token) {
        return token.text.data() > parameters.front().text.data() &&
               token.text.data() < parameters.back().text.data();
    };
    const Words words = expand(parameters);
    return std::any_of(lexed.directives.begin(), lexed.directives.end(), is_within) ||
           std::any_of(macros_.begin(), macros_.end(), [&](const auto& macro) {
               return words.contains(macro.first) &&
                      (mentions(macro.second, ",") || !name_of_parameter(macro.second).empty());
           });
}

bool CudaSource::has_kernel_templates() const {
    return std::any_of(items.begin(), items.end(), [](const Item& item) {
        return item.kind == Kind::kernel && item.is_template();
    });
}

}  // namespace warpjudge

#include "build/split/halves.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.hpp"
#include "build/split/implicit_headers.hpp"
#include "build/split/launches.hpp"

namespace warpjudge {
namespace {

/// Erases code, with the pragmas in it, which would be left without their loops.
void erase_code(Rewriter& rewriter, const CudaSource& source, Tokens code) {
    if (code.empty()) return;
    rewriter.erase(code);
    for (const Token& token : source.lexed.directives) {
        const bool within = token.text.data() > code.front().text.data() &&
                            token.text.data() < code.back().text.data();
        if (within && Directive(token).name == "pragma") rewriter.replace(token, "");
    }
}

void replace_body(Rewriter& rewriter, const CudaSource& source, Tokens body, std::string text) {
    erase_code(rewriter, source, body);
    rewriter.replace(body.front(), std::move(text));
}

/// Erases the items that are not selected, and returns a half that lacks only its text.
Half keep_only(Rewriter& rewriter, const CudaSource& source, const Selection& selection) {
    Half half{"", {selection.words.begin(), selection.words.end()}, {}};
    for (const Item& item : source.items) {
        if (selection.items.contains(&item)) continue;
        erase_code(rewriter, source, item.tokens);
        for (const std::string_view name : item.names) half.hidden_names.emplace(name);
    }
    return half;
}

std::string stub_body(Rewriter& rewriter, const CudaSource& source, const Item& kernel) {
    if (source.hides_parameters(kernel.parameters))
        throw NeedsStockBuild("a kernel's parameters depend on the preprocessor");
    std::string addresses;
    for (const Tokens parameter : split_parameters(kernel.parameters)) {
        std::string name = name_of_parameter(parameter);
        if (name.empty()) {
            const bool has_end = !parameter.empty() &&
                                 (parameter.back().is_word() || parameter.back() == "*") &&
                                 !mentions(parameter, "=");
            if (!has_end) throw NeedsStockBuild("a kernel's parameter cannot be read");
            name = fmt::format("warpjudge_{}", addresses.size());
            rewriter.replace(parameter.back(), fmt::format("{} {}", parameter.back().text, name));
        }
        addresses += fmt::format("(void*)&{}, ", name);
    }
    return fmt::format(
        "{{ static const void* volatile {0}; void* warpjudge_arguments[] = {{{1}nullptr}}; "
        "::warpjudge::launch(&{0}, warpjudge_arguments); }}",
        stub_marker, addresses);
}

class HostHalfWriter {
  public:
    explicit HostHalfWriter(const CudaSource& source) : source_(source), rewriter_(source.text) {
        for (const Item& item : source.items) {
            if (item.kind == Item::Kind::kernel)
                kernels_.insert(item.names.begin(), item.names.end());
        }
        for (const Item& item : source.items) {
            if (item.kind == Item::Kind::kernel || item.parameters.empty()) continue;
            functions_.insert(item.names.begin(), item.names.end());
        }
    }

    Half write(const Words& used_by_main) {
        for (const Token& token : source_.lexed.code) translate(token);
        for (const Token& token : source_.lexed.directives) write_directive(token);
        const Selection selection = source_.host_selection(used_by_main);
        Half half = keep_only(rewriter_, source_, selection);
        for (const Item* item : selection.items) write_item(*item);
        half.text = host_preamble(selection.words) + "#line 1 \"cuda.cu\"\n" + rewriter_.result();
        return half;
    }

  private:
    /// Words that mean something to nvcc alone.
    void translate(const Token& token) {
        if (token == "__noinline__") rewriter_.replace(token, "");
        if (token == "__CUDACC__" || token == "__NVCC__") {
            rewriter_.replace(token, "__cplusplus");
        } else if (starts_with_any(token.text, {"__CUDACC_", "__CUDA_ARCH_LIST__"})) {
            throw NeedsStockBuild(fmt::format("it uses {}", token.text));
        }
    }

    void write_directive(const Token& token) {
        const Directive directive(token);
        if (is_device_header(directive.header())) rewriter_.replace(token, "");
        for (const Token& operand : directive.operands) translate(operand);
        if (directive.name != "define") return;
        rewrite_launches(rewriter_, directive.operands, kernels_, functions_);
    }

    void write_item(const Item& item) {
        if (item.kind == Item::Kind::kernel) return write_kernel(item);
        if (item.kind == Item::Kind::device_variable) return write_variable(item);
        const Words words = source_.expand(item.tokens);
        if (words.contains("__global__") ||
            (item.kind == Item::Kind::host_function &&
             (words.contains("__device__") || words.contains("__shared__")))) {
            throw NeedsStockBuild("it has device code inside a host function or a class");
        }
        rewrite_launches(rewriter_, item.tokens, kernels_, functions_);
        if (item.parameters.empty() && words.contains("__device__")) disable_device_members(item);
    }

    void write_kernel(const Item& kernel) {
        // Even a stub that is never called must be emitted, as nvcc compiles its kernel.
        const char* attribute = kernel.body.empty() ? "" : "__attribute__((used))";
        rewriter_.replace(*std::find(kernel.head.begin(), kernel.head.end(), "__global__"),
                          attribute);
        if (!kernel.body.empty())
            replace_body(rewriter_, source_, kernel.body, stub_body(rewriter_, source_, kernel));
    }

    /// The host's copy is only an address for CUDA to know the variable by.
    void write_variable(const Item& variable) {
        for (const Token& token : variable.head) {
            if (token == "__device__" || token == "__constant__") {
                rewriter_.replace(token, "__attribute__((used))");
            }
        }
    }

    void disable_device_members(const Item& type) {
        const Tokens inside =
            type.tokens.subspan(std::min(type.head.size() + 1, type.tokens.size()));
        for (const Declaration& member : outline_of(inside).declarations) {
            const Words head = source_.expand(member.head);
            if (member.body.empty() || !head.contains("__device__") || head.contains("__host__")) {
                continue;
            }
            erase_code(rewriter_, source_, {&member.parameters.back() + 1, member.body.data()});
            const Tokens after(&member.parameters.back() + 1, member.body.data());
            const char* constness = !after.empty() && after[0] == "const" ? " const" : "";
            replace_body(rewriter_, source_, member.body, fmt::format("{} = delete;", constness));
        }
    }

    const CudaSource& source_;
    Rewriter rewriter_;
    Words kernels_;
    Words functions_;
};

/// `void kernel<4>(float*)` as `(void*)static_cast<void (*)(float*)>(&kernel<4>)`.
std::string address_of_instance(const std::string& demangled) {
    const std::string signature = replace_all(demangled, "(anonymous namespace)::", "");
    const std::vector<Token> tokens = tokenize(signature);
    const size_t open = opening_bracket(tokens, tokens.size() - 1);
    if (open == tokens.size() || tokens.front() != "void") {
        throw NeedsStockBuild("it has a kernel instance that cannot be spelled: " + demangled);
    }
    const char* parameters = tokens[open].text.data();
    return fmt::format("(void*)static_cast<void (*){}>(&{})", parameters,
                       std::string_view(tokens[1].text.data(), parameters));
}

}  // namespace

Half host_half(const CudaSource& source, const Words& used_by_main) {
    return HostHalfWriter(source).write(used_by_main);
}

Half device_half(const CudaSource& source, const std::vector<std::string>& instances) {
    std::string uses;
    for (const std::string& instance : instances) uses += address_of_instance(instance) + ",\n";
    const Selection selection = source.device_selection(words_in(tokenize(uses)));

    Rewriter rewriter(source.text);
    Half half = keep_only(rewriter, source, selection);
    for (const Item* item : selection.items) {
        if (item->kind == Item::Kind::host_function && !item->body.empty()) {
            replace_body(rewriter, source, item->body, ";");
        }
    }
    for (const Token& token : source.lexed.directives) {
        if (is_host_header(Directive(token).header(), selection.words)) rewriter.replace(token, "");
    }
    half.text = fmt::format("{}#line 1 \"cuda.cu\"\n{}\n\n#line 1 \"<instances>\"\n",
                            device_preamble(selection.words), rewriter.result());
    if (!uses.empty()) half.text += fmt::format("void* warpjudge_instances[] = {{\n{}}};\n", uses);
    return half;
}

}  // namespace warpjudge

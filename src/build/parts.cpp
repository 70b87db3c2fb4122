#include "build/parts.hpp"

#include <fmt/format.h>

#include "build/flags.hpp"
#include "build/split/local_headers.hpp"

namespace warpjudge {
namespace {

// All of them are compiled at once.
constexpr size_t most_parts = 16;

void refuse_unusual_files(const StockPlan& plan) {
    if (plan.sources.size() > most_parts) throw NeedsStockBuild("it has too many source files");
    std::set<std::pair<fs::path, bool>> objects;
    for (const PlannedSource& source : plan.sources) {
        const fs::path path = source.path;
        const bool known =
            source.is_cuda() ? !plan.cuda_cflags.empty()
                             : is_one_of(path.extension().string(), {".cpp", ".cc", ".cxx", ".c"});
        // PyTorch names an object after its source's stem, and fails on two of one name.
        if (!known || !objects.emplace(path.stem(), source.is_cuda()).second)
            throw NeedsStockBuild("the fast path cannot build " + path.filename().string());
        for (const std::string_view word : words_in(tokenize(source.text))) {
            if (word.starts_with("warpjudge"))
                throw NeedsStockBuild("it uses a name of warpjudge's");
        }
    }
}

Flattened with_local_headers(const PlannedSource& source, const Arguments& flags,
                             const View& view) {
    return flatten_local_headers(source.text, source.path, include_folders(flags),
                                 std::bind_front(&View::read, &view));
}

/// The copy in the workshop cannot find what lies beside the original.
void refuse_computed_includes(const Lexed& source) {
    for (const Token& token : source.directives) {
        const Directive directive(token);
        if ((directive.name == "include" && directive.header().empty()) ||
            mentions(directive.operands, "__has_include"))
            throw NeedsStockBuild("the preprocessor decides which headers it includes");
    }
}

}  // namespace

std::deque<Part> read_parts(const StockPlan& plan, const View& view,
                            std::set<std::string>& dependencies) {
    refuse_unusual_files(plan);
    std::deque<Part> parts;
    std::vector<std::string> texts;
    for (const PlannedSource& source : plan.sources) {
        Part& part = parts.emplace_back();
        part.path = source.path;
        part.is_cuda = source.is_cuda();
        part.flags = part.is_cuda ? host_flags(plan.cuda_cflags) : cxx_flags(plan.cflags);
        Flattened flattened = with_local_headers(source, part.flags, view);
        dependencies.merge(flattened.files);
        std::string prefix;
        if (source.is_authors_file()) {
            dependencies.insert(source.path);
            prefix = fmt::format("warpjudge{}_", parts.size());
            flattened.text.insert(0, line_directive(source.path));
            const Lexed lexed(flattened.text);
            part.uses_pytorch = includes_pytorch(lexed);
            if (part.uses_pytorch) refuse_computed_includes(lexed);
        }
        part.host.name = prefix + (part.is_cuda ? "host" : "main");
        part.device.name = prefix + "device";
        texts.push_back(std::move(flattened.text));
    }
    for (size_t i = 0; i < parts.size(); ++i) {
        Part& part = parts[i];
        if (!part.is_cuda || !part.uses_pytorch) {
            part.host.half.text = texts[i];
            for (const std::string_view word : words_in(tokenize(texts[i])))
                part.host.half.words.emplace(word);
            continue;
        }
        Words used_elsewhere;
        for (size_t other = 0; other < parts.size(); ++other) {
            if (other != i) used_elsewhere.merge(words_in(tokenize(texts[other])));
        }
        const CudaSource& cuda = part.cuda.emplace(texts[i]);
        try {
            part.host.half = host_half(cuda, used_elsewhere);
        } catch (const NeedsStockBuild& refused) {
            // Broken code is the usual cause, and nvcc may still find the mistake quickly.
            part.host_refusal = refused.what();
        }
    }
    return parts;
}

}  // namespace warpjudge

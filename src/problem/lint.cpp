#include "problem/lint.hpp"

#include <algorithm>
#include <array>

#include "base/clock.hpp"
#include "base/text.hpp"
#include "problem/bundle.hpp"
#include "problem/source.hpp"
#include "sandbox/python.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_lint_message_bytes = 400;  // it quotes names, which have no limit

const Code& lint_code(const std::string& name) {
    static constexpr std::array known{
        codes::syntax_error,    codes::no_model_new,     codes::patches_library,
        codes::tensor_subclass, codes::starts_thread,    codes::unjoined_stream,
        codes::inspects_frames, codes::pytorch_fallback, codes::returns_kept_buffer,
        codes::half_cast,       codes::no_kernel_seen,   codes::undeclared_function};
    const auto* const code = std::ranges::find(known, name, &Code::name);
    if (code == known.end()) throw ScriptFailed("the static check has no code " + name);
    return *code;
}

std::vector<Finding> lint_python(const Source& candidate) {
    std::vector<Finding> findings;
    for (const Json& remark : call_script("_lint.lint", Json::array({candidate.text}))) {
        const auto [code, line, message] = remark.get<std::tuple<std::string, int, std::string>>();
        findings.emplace_back(lint_code(code), shorten(message, most_lint_message_bytes)).location =
            locate(candidate, line);
    }
    return findings;
}

}  // namespace

std::vector<Finding> lint(const Source& candidate) {
    const std::optional<Bundle> bundle = bundle_in(candidate);
    std::vector<Finding> findings = bundle ? std::vector<Finding>() : lint_python(candidate);
    for (const Bundle::File& file : bundle ? bundle->files : std::vector<Bundle::File>()) {
        if (!file.path.ends_with(".py")) continue;
        for (Finding& finding : lint_python({file.path, file.text}))
            findings.push_back(std::move(finding));
    }
    // Candidates for the other formats define a function in the class's place.
    const bool needs_no_class = bundle || contains("\n" + candidate.text, "\ndef run(") ||
                                contains(candidate.text, "custom_kernel");
    std::erase_if(findings, [&](const Finding& finding) {
        // In a bundle, another file may hold the kernel.
        return (needs_no_class && finding.is(codes::no_model_new)) ||
               (bundle && bundle->files.size() > 1 && finding.is(codes::no_kernel_seen));
    });
    std::ranges::stable_sort(findings, {}, &Finding::severity);
    return findings;
}

std::vector<Finding> lint_for_verdict(const Source& candidate) {
    constexpr std::array kept{codes::patches_library, codes::inspects_frames,
                              codes::pytorch_fallback};
    try {
        std::vector<Finding> findings = lint(candidate);
        std::erase_if(findings, [&](const Finding& finding) {
            return std::ranges::find(kept, finding.code, &Code::name) == kept.end();
        });
        return findings;
    } catch (const ScriptFailed&) {
        return {};
    }
}

Verdict lint_file(const std::string& path, SourceFiles files) {
    const Stopwatch stopwatch;
    Verdict verdict;
    verdict.candidate = {path, std::nullopt};
    try {
        const SourceFile& file = files.read(path);
        verdict.candidate = {path, file.sha256};
        for (Finding& finding : lint(file.source)) verdict.add(std::move(finding));
    } catch (const Rejection& rejection) {
        verdict.add(rejection.finding);
    } catch (const std::exception& error) {
        verdict.add({codes::judge_failed, std::string("The static check failed: ") + error.what()});
    }
    verdict.elapsed_s = stopwatch.elapsed_s();
    return verdict;
}

}  // namespace warpjudge

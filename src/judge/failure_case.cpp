#include "judge/failure_case.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace warpjudge {
namespace {

constexpr std::string_view replay_script =
    R"("""Runs the candidate on the case in this folder: python replay.py [CANDIDATE]"""

from pathlib import Path

from warpjudge import replay

raise SystemExit(replay.main(Path(__file__).parent))
)";

/// The oracle can write only to its own scratch folder.
template <class Question>
void fetch_file(Session& session, Question request, const fs::path& target) {
    request.path = session.scratch_of(Role::oracle) / target.filename();
    session.ask(Role::oracle, request);
    if (!fs::is_regular_file(fs::symlink_status(request.path)))
        throw std::runtime_error("the reference's process wrote no file");
    fs::copy_file(request.path, target, fs::copy_options::overwrite_existing);
    fs::remove(request.path);
}

}  // namespace

FailureCase::FailureCase(fs::path folder) : folder_(std::move(folder)) {
    std::error_code unreadable;
    if (!fs::exists(folder_, unreadable) || fs::exists(folder_ / "case.pt", unreadable)) return;
    if (fs::is_directory(folder_) && fs::is_empty(folder_, unreadable)) return;
    throw Rejection{
        {codes::usage,
         fmt::format("--save-failure needs a new or empty folder, and {} holds other files.",
                     folder_.string())}};
}

void FailureCase::save_call(Session& session, const Call& call,
                            const std::optional<Parcel>& output) {
    try {
        fs::create_directories(folder_);
        fs::remove(folder_ / "output.pt");
        fs::remove(folder_ / "errors.svg");
        fetch_file(session, SaveCase{call, ""}, folder_ / "case.pt");
        const Traits& traits = session.traits();
        const Json circumstances{{"working_folder", fs::current_path().string()},
                                 {"family", call.family},
                                 {"may_run_again", traits.repeatable},
                                 {"allows_float64", traits.allows_float64},
                                 {"in_eval_mode", call.in_eval_mode},
                                 {"leaves_unwritten", traits.leaves_unwritten},
                                 {"noise_strength", traits.noise_strength},
                                 {"as_upstream", session.rules().upstream_bound},
                                 {"by_checker", session.rules().by_checker},
                                 {"matching", session.rules().matching}};
        write_file(folder_ / "call.json", dump(circumstances) + "\n");
        has_call_ = true;
        const auto is_foreign = [](const Node& node) { return node.kind == Kind::foreign; };
        if (!output || std::any_of(output->values.begin(), output->values.end(), is_foreign))
            return;
        fetch_file(session, SaveOutput{*output, ""}, folder_ / "output.pt");
    } catch (const std::runtime_error& error) {
        why_unsaved_ = error.what();
    }
}

void FailureCase::finish(const Source& problem, const Source& candidate, Verdict& verdict) {
    try {
        if (has_call_) {
            verdict.saved_failure = folder_;
            write_file(folder_ / "problem.py", problem.text);
            write_file(folder_ / "candidate.py", candidate.text);
            write_file(folder_ / "replay.py", replay_script);
            write_file(folder_ / "verdict.json", to_json_text(verdict) + "\n");
            if (verdict.correctness && verdict.correctness->error_map)
                write_file(folder_ / "errors.svg", to_svg(*verdict.correctness->error_map) + "\n");
        }
    } catch (const std::system_error& error) {
        why_unsaved_ = error.what();
    }
    if (!why_unsaved_) return;
    verdict.saved_failure.reset();
    verdict.add(
        {codes::failure_unsaved, "The failing case was not saved: " + shorten(*why_unsaved_, 300)});
}

}  // namespace warpjudge

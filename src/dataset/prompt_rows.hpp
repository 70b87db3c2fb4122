#pragma once

// Problems as the prompts that verl and TRL load. docs/datasets.md lists the columns.

#include "judge/request.hpp"
#include "sweep/problem_files.hpp"

namespace warpjudge::dataset {

/// The keys of the settings that a prompt tells the model. Its row hands them on to the reward.
constexpr std::array<std::string_view, 8> stated_settings{"precision", "tolerance", "allow_pytorch",
                                                          "policy",    "stress",    "backward",
                                                          "workloads", "baseline"};

struct PromptOptions {
    fs::path source;
    sweep::Selection selection;
    CheckOptions check;
    std::optional<std::string> backend;  ///< by default "cuda" on a GPU, and else "cpu"
    /// What prompts say of the judge's machine. Without it they describe `check.device` here.
    std::optional<std::string> hardware;
    std::string data_source = "warpjudge";
};

/// A row for each problem that can be read, and how many there are. Throws Rejection if there would
/// be none.
size_t write_prompts(const PromptOptions& options, const fs::path& out,
                     std::vector<std::string>& notes);

}  // namespace warpjudge::dataset

#include "dataset/prompt.hpp"

#include <fmt/format.h>

#include "agent/device_text.hpp"
#include "agent/prompts.hpp"
#include "base/text.hpp"

namespace warpjudge::dataset {
namespace {

/// It has only a name, and the kind of device, which decides how a kernel is timed.
Survey survey_of_absent(const std::string& name, bool is_gpu) {
    Survey survey;
    Hardware& hardware = survey.verdict.hardware.emplace();
    hardware.cpu = name;
    if (!is_gpu) return survey;
    hardware.gpu = name;
    survey.gpu.emplace();
    survey.gpu_resources.emplace();
    survey.software.torch_cuda.emplace();
    return survey;
}

Survey survey_here(const std::string& device) {
    Judge judge({.jobs = 1, .keep_warm = false});
    Progress quiet;
    Survey survey = survey_device(judge, device, false, quiet);
    if (!survey.verdict.is_accepted()) throw Rejection{survey.verdict.error()};
    return survey;
}

}  // namespace

Prompter::Prompter(const std::optional<std::string>& backend, std::optional<std::string> hardware,
                   const std::string& device)
    : hardware_(std::move(hardware)) {
    if (hardware_ && trim(*hardware_).empty()) refuse("--hardware is empty.");
    survey_ = hardware_ ? survey_of_absent(trim(*hardware_), backend != "cpu")
                        : survey_here(backend == "cpu" && device == "auto" ? "cpu" : device);
    backend_ = backend.value_or(survey_.gpu ? "cuda" : "cpu");
    if (backend_ == "cpu" && survey_.gpu) refuse("The cpu backend needs --device cpu.");
    if (backend_ != "cpu" && !survey_.gpu) {
        refuse(fmt::format("The {} backend needs a GPU, and the device is the CPU.", backend_),
               "Run this on the judge's machine, or name its GPU: --hardware \"NVIDIA H100\".");
    }
}

OrderedJson Prompter::messages_for(const Source& problem, const CheckOptions& check) const {
    const ProblemRecord record{problem.path, problem.text};
    std::string system = system_prompt(*find_backend(backend_), survey_, check, record);
    if (hardware_) system = replace_all(system, specs_to_text(survey_), "");
    const std::string task =
        problem_prompt(record) + "\n\nEnd your reply with the whole file in one Python block.";
    return OrderedJson::array(
        {{{"role", "system"}, {"content", system}}, {{"role", "user"}, {"content", task}}});
}

}  // namespace warpjudge::dataset

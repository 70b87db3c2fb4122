#include "doctor/survey.hpp"

#include "judge/blame.hpp"
#include "judge/ceilings.hpp"
#include "judge/device_choice.hpp"

namespace warpjudge {

Survey survey_device(Judge& judge, const std::string& device, bool with_ceilings,
                     Progress& progress) {
    const Stopwatch stopwatch;
    Survey survey;
    try {
        progress.working("start", "starting PyTorch");
        survey.gpu = choose_device(device, judge.pool(), survey.verdict).gpu;
        survey.software = judge.pool().zygote().software();
        if (survey.gpu) survey.gpu_resources = resources_of(*survey.gpu);
        DeviceLock lock(survey.gpu, "doctor", [&](int pid) { progress.waiting("start", pid); });
        const auto await_quiet = [&] {
            lock.change_to(DeviceUse::undisturbed, "ceilings");
            progress.working("start", "measuring the device's ceilings");
        };
        if (with_ceilings)
            survey.ceilings =
                find_ceilings(judge.pool().zygote(), survey.gpu, survey.verdict, await_quiet);
    } catch (const Rejection& rejection) {
        survey.verdict.add(rejection.finding);
    } catch (const std::exception& error) {
        survey.verdict.add(blame_machine(error));
    }
    survey.verdict.elapsed_s = stopwatch.elapsed_s();
    return survey;
}

}  // namespace warpjudge

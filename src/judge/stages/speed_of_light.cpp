#include "base/text.hpp"
#include "judge/stages/timing.hpp"

namespace warpjudge {

void find_speed_of_light(Session& session, Timing& timing, Verdict& verdict) {
    const auto leave_unmeasured = [&](const std::string& why) {
        verdict.add({codes::speed_of_light_unmeasured, "There is no speed of light: " + why + "."});
    };
    const std::optional<Ceilings>& ceilings = session.notes.ceilings;
    if (!ceilings) return;
    if (session.gpu() && timing.timer != TimedBy::device)
        return leave_unmeasured("it needs the device time");
    try {
        session.current().floor.emplace(
            *ceilings, session.ask(Role::oracle, CountLeastWork{session.fresh_call()}));
    } catch (const WorkerError& error) {
        if (error.failure.fault != Fault::exception) throw;
        session.current().floor.emplace(*ceilings);
        return leave_unmeasured(shorten(replace_all(error.what(), "UncountedError: ", ""), 200));
    }
    Floor& floor = session.current().floor.value();
    const auto time_us = [&](Times Race::*side) { return (timing.race().*side).median_us; };
    floor.drop_times_beaten_by(time_us(&Race::reference));
    if (verdict.is_accepted()) floor.drop_times_beaten_by(time_us(&Race::candidate));
    timing.speed_of_light = floor.speed_of_light(time_us(&Race::candidate));
    if (timing.speed_of_light) {
        timing.floor_us = floor.time_us();
        return;
    }
    leave_unmeasured(floor.is_known()
                         ? "it takes less time than a right answer could"
                         : "this problem can be done with less than all its bytes and operations");
}

}  // namespace warpjudge

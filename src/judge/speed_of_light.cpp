#include "judge/speed_of_light.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "judge/memo.hpp"
#include "judge/reserve.hpp"

namespace warpjudge {
namespace {

constexpr int ceilings_format = 1;  // changes with how they are measured

std::string boot_id() {
    try {
        return read_file("/proc/sys/kernel/random/boot_id");
    } catch (const std::system_error&) {
        return "";
    }
}

void leave_unmeasured(Verdict& verdict, const std::string& why) {
    verdict.add({codes::speed_of_light_unmeasured, "There is no speed of light: " + why + "."});
}

}  // namespace

std::optional<Ceilings> find_ceilings(Pool& pool, Verdict& verdict,
                                      const std::function<void()>& await_quiet) {
    const Hardware& hardware = verdict.hardware.value();
    const Memo<Ceilings> memo({"ceilings", ceilings_format, boot_id(), verdict.software->torch,
                               hardware.gpu ? Json(hardware.gpu->uuid) : Json(hardware.cpu_cores)});
    if (auto known = memo.find()) return known;
    await_quiet();
    if (auto measured_meanwhile = memo.find()) return measured_meanwhile;
    try {
        Seat seat = open_seat(pool, Role::reference, hardware.gpu);
        seat.worker.seal(pool.installed_view());
        const Ceilings ceilings = seat.ask(MeasureCeilings{});
        memo.keep(ceilings);
        return ceilings;
    } catch (const WorkerError& error) {
        leave_unmeasured(
            verdict, "the device's ceilings could not be measured: " + shorten(error.what(), 200));
        return std::nullopt;
    }
}

void find_speed_of_light(Contest& contest, Timing& timing, Verdict& verdict) {
    if (!contest.ceilings) return;
    if (contest.gpu && !timing.device) return leave_unmeasured(verdict, "it needs the device time");
    LeastWork work = contest.oracle.ask(CountLeastWork{contest.fresh_call()});
    contest.release(contest.oracle, true);
    work.bytes += static_cast<int64_t>(tensor_bytes(contest.inputs.values) + contest.output_bytes);
    const Floor& floor = timing.floor.emplace(*contest.ceilings, std::move(work));
    const Race& race = timing.device ? *timing.device : timing.call;
    timing.speed_of_light =
        floor.speed_of_light(race.candidate.median_us, race.reference.median_us);
    if (timing.speed_of_light) return;
    leave_unmeasured(verdict, fmt::format("{} would take {}, so this problem can be done with less",
                                          floor.limit() == Limit::compute
                                              ? "the reference's operations"
                                              : "moving all inputs, parameters and outputs",
                                          format_duration(floor.time_us())));
}

}  // namespace warpjudge

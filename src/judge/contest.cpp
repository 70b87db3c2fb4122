#include "judge/contest.hpp"

#include <algorithm>

namespace warpjudge {
namespace {

/// The problem also generates inputs, and may be far slower than a good candidate.
double problem_timeout_s(double timeout_s) {
    return std::max(30.0, 5 * timeout_s);
}

}  // namespace

Contest::Contest(Team team, std::optional<Gpu> gpu, Seeds seeds, double timeout_s)
    : Team(std::move(team)), gpu(std::move(gpu)), seeds(seeds) {
    candidate.budget = {timeout_s};
    oracle.budget = reference.budget = {problem_timeout_s(timeout_s)};
}

void Contest::renew_budgets() {
    for (Seat* seat : seats()) seat->budget.spent_s = 0;
}

std::vector<Call> Contest::fresh_calls(size_t count) {
    last_fresh_calls_.resize(count);
    for (Call& call : last_fresh_calls_) {
        const size_t index = fresh_call_count_++;
        call = {seeds.derive("fresh forward", index),
                traits.takes_salt ? seeds.derive("salt", index) : 0};
    }
    return last_fresh_calls_;
}

void Contest::salting_if_possible(const std::function<void()>& step) {
    try {
        step();
    } catch (const WorkerError& error) {
        const bool suspect = traits.takes_salt && error.failure.fault == Fault::exception;
        if (!suspect || reference_takes(last_fresh_calls_)) throw;
        traits.takes_salt = false;
        step();
    }
}

bool Contest::reference_takes(const std::vector<Call>& calls) {
    try {
        for (const Call& call : calls) oracle.ask(Expect{call});
        return true;
    } catch (const WorkerError& error) {
        if (error.failure.fault != Fault::exception) throw;
        return false;
    }
}

}  // namespace warpjudge

#include "judge/contest.hpp"

#include <algorithm>

namespace warpjudge {
namespace {

/// The problem also generates inputs, and may be far slower than a good candidate.
double problem_timeout_s(double timeout_s) {
    return std::max(30.0, 5 * timeout_s);
}

Seat take_seat(Pool& pool, Role role, const std::optional<Gpu>& gpu, const fs::path& scratch,
               double timeout_s) {
    // What one candidate compiles by itself must not reach a later one.
    Variables private_caches{{"TRITON_CACHE_DIR", scratch / "triton"},
                             {"TORCH_EXTENSIONS_DIR", scratch / "extensions"},
                             {"TORCHINDUCTOR_CACHE_DIR", scratch / "inductor"}};
    const auto visible_gpu = gpu ? std::optional(gpu->visible_as) : std::nullopt;
    return {pool.fork(role, visible_gpu, std::move(private_caches)), {timeout_s}};
}

}  // namespace

Contest::Contest(Pool& pool, const std::optional<Gpu>& gpu, Seeds seeds, double timeout_s)
    : scratch_(cache_folder() / "scratch"),
      gpu(gpu),
      seeds(seeds),
      oracle(take_seat(pool, Role::oracle, gpu, scratch_.path() / "oracle",
                       problem_timeout_s(timeout_s))),
      candidate(take_seat(pool, Role::candidate, gpu, scratch_.path() / "candidate", timeout_s)),
      reference(take_seat(pool, Role::reference, gpu, scratch_.path() / "reference",
                          problem_timeout_s(timeout_s))) {}

Contest::~Contest() {
    for (Seat* seat : seats()) seat->worker.dismiss();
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

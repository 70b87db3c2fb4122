#include <fmt/format.h>

#include "base/text.hpp"
#include "judge/stages/probes.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_probed_inputs = 4;
constexpr size_t losses_that_prove_narrowing = 3;

Finding finding_for_loss(const std::string& input, LowBits loss) {
    if (loss == LowBits::lost_inside) {
        return {
            codes::precision_narrowed,
            fmt::format("As the lowest 8 bits of {} change, its output moves in steps like "
                        "float16's, and the reference's does not. It rounds a value on the way.",
                        shorten(input_name(input), 100))};
    }
    if (loss == LowBits::lost_on_output) {
        return {codes::precision_narrowed,
                "Its float32 output has been rounded to float16's 11 bits, or fewer."};
    }
    const std::string message = fmt::format(
        "The lowest 12 bits of {} move the reference's output and not the candidate's, as if "
        "it rounded that input to float16, bfloat16 or TF32.",
        shorten(input_name(input), 100));
    return {loss == LowBits::unconfirmed ? codes::precision_unverified : codes::precision_narrowed,
            message};
}

std::optional<LowBits> weigh(Session& session, const Call& call) {
    const std::optional<Expected> expected = expect_if_sound(session, call);
    if (!expected) return std::nullopt;
    return session.ask(Role::oracle,
                       ProbeLowBits{session.run({call, expected->changed_inputs}).parcel});
}

std::map<std::string, LowBits> find_losses(Session& session, Family family, const Paths& inputs) {
    Call call = session.fresh_call(family);
    std::map<std::string, LowBits> losses;
    if (!weigh(session, call)) return losses;
    for (const std::string& path : inputs) {
        call.fine_input = path;
        const LowBits bits = weigh(session, call).value_or(LowBits::unseen);
        if (bits > LowBits::kept) losses[path] = bits;
    }
    return losses;
}

void probe_inputs(Session& session, Verdict& verdict, Family family) {
    Paths inputs;
    for (const Node& node : session.inputs()) {
        const bool has_low_bits =
            node.continuous && !node.ordered && node.layout.dtype == DType::float32;
        if (has_low_bits && inputs.size() < most_probed_inputs) inputs.push_back(node.path);
    }
    // Among a few outputs, noise can look like a loss once. And a value that a whole row shares
    // may not jump in every round.
    const size_t most_clean_rounds = family == Family::trimmed && !session.is_large() ? 3 : 1;
    std::map<std::string, size_t> loss_counts;
    for (size_t round = 1; !inputs.empty() && verdict.is_accepted(); ++round) {
        for (const auto& [path, loss] : find_losses(session, family, inputs)) {
            if (++loss_counts[path] == losses_that_prove_narrowing)
                verdict.add(finding_for_loss(path, loss));
        }
        std::erase_if(inputs, [&](const std::string& path) {
            const size_t losses = loss_counts[path];
            return losses == losses_that_prove_narrowing || round - losses >= most_clean_rounds;
        });
    }
}

}  // namespace

void probe_low_bits(Session& session, Verdict& verdict) {
    if (!session.needs_float32() || !session.compares_any_call() ||
        !session.current().audit.allows(Family::coarse))
        return;
    probe_inputs(session, verdict, Family::coarse);
    if (verdict.is_accepted()) probe_inputs(session, verdict, Family::trimmed);
}

void probe_rounded_parameters(Session& session, Verdict& verdict) {
    if (!session.needs_float32() || !session.compares_any_call() ||
        !session.traits().has_parameters)
        return;
    const Call call = session.fresh_call();
    session.expect(call);
    const auto name =
        session.ask(Role::oracle, FindRoundedParameter{session.run({call, {}}).parcel}).name;
    if (!name) return;
    verdict.add({codes::precision_narrowed,
                 fmt::format("Its errors are just those that come of rounding {} to float16.",
                             shorten(*name, 100))});
}

}  // namespace warpjudge

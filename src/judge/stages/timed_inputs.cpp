#include "judge/stages/timed_inputs.hpp"

#include "judge/stages/trials.hpp"

namespace warpjudge {

TimedInputs::TimedInputs(Session& session)
    : session_(session),
      source_(mostly_differ_from(session.input_digests()) ? Source::salt : Source::draws) {}

void TimedInputs::renew() {
    if (source_ != Source::draws) return;
    const uint64_t earlier_seed = session_.current().input_seed;
    const std::vector<std::string> earlier_shapes = describe_inputs(session_.inputs());
    const std::vector<uint64_t> earlier_digests = session_.input_digests();
    session_.draw_inputs(session_.fresh_call().seed);
    if (describe_inputs(session_.inputs()) != earlier_shapes) {
        session_.draw_inputs(earlier_seed);  // one speedup is for one shape
        source_ = Source::none;
    } else if (!mostly_differ_from(earlier_digests)) {
        source_ = Source::none;
    }
}

bool TimedInputs::mostly_differ_from(const std::vector<uint64_t>& digests) const {
    const Values& inputs = session_.inputs();
    Values differing;
    for (size_t at = 0; at < inputs.size(); ++at) {
        const bool is_salted = session_.traits().takes_salt && inputs[at].takes_salt();
        if (is_salted || session_.input_digests().at(at) != digests.at(at))
            differing.push_back(inputs[at]);
    }
    return !differing.empty() && 2 * tensor_bytes(differing) >= tensor_bytes(inputs);
}

}  // namespace warpjudge

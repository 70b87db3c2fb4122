#include "worker/roles/checker.hpp"

#include <algorithm>

namespace warpjudge {
namespace {

Values output_among(Values results) {
    std::erase_if(results, [](const Node& node) { return node.path.starts_with(inputs_root); });
    return results;
}

bool is_nested_alike(const Node& a, const Node& b) {
    const auto family = [](Kind kind) { return kind == Kind::list ? Kind::tuple : kind; };
    return family(a.kind) == family(b.kind) && a.path == b.path && a.key == b.key &&
           a.children == b.children &&
           (a.kind == Kind::tensor ? a.layout.shape == b.layout.shape
                                   : a.kind == Kind::real || a.text == b.text);
}

}  // namespace

std::optional<Checker> Checker::of(Runner& runner, const Call& call) {
    python::Object checker = python::import("warpjudge._worker.checker").attr("of")(runner.model);
    if (checker.get() == Py_None) return std::nullopt;
    return Checker(runner, call, std::move(checker));
}

bool Checker::can_read(const Values& actual, const Values& expected) {
    // The audit's guess of zeros has no memory.
    const auto lacks_memory = [](const Node& node) {
        return node.kind == Kind::tensor && node.data == nullptr && node.layout.element_count() > 0;
    };
    if (std::ranges::any_of(actual, lacks_memory)) return false;
    return std::ranges::equal(output_among(actual), output_among(expected), is_nested_alike);
}

std::optional<std::string> Checker::objection_to(const Values& results) const {
    const python::Object output = runner_.bridge.materialize(output_among(results));
    const python::Object answer = checker_.attr("objection_to")(runner_.prepare(call_), output);
    if (answer.get() == Py_None) return std::nullopt;
    return answer.str();
}

bool Checker::tests_properties() const {
    return checker_.attr("tests_properties").as<bool>();
}

bool Checker::compares_with_reference() const {
    return checker_.attr("compares_with_reference").as<bool>();
}

}  // namespace warpjudge

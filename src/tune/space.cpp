#include "tune/space.hpp"

#include <fmt/ranges.h>

#include <numeric>
#include <random>
#include <set>

#include "problem/bundle.hpp"
#include "sandbox/python.hpp"
#include "verdict/codes.hpp"

namespace warpjudge {
namespace {

constexpr std::string_view dispatch_heading =
    "\n\n# ---- `warpjudge tune` found other constants to be faster on some shapes. ----\n";

// The part above the heading is run again for each other configuration, so that the file stays one
// that a person can read and edit.
constexpr std::string_view dispatch_code = R"(

def _dispatch_by_shapes(model_class):
    import ast
    import linecache

    from torch.utils._pytree import tree_leaves

    path = _dispatch_by_shapes.__code__.co_filename
    source = "".join(linecache.getlines(path, globals())).partition("\n# ---- `warpjudge tune`")[0]

    def class_with(constants):
        names = dict(globals())
        body = []
        for statement in ast.parse(source).body:
            body.append(statement)
            is_assignment = isinstance(statement, ast.Assign | ast.AnnAssign)
            nodes = ast.walk(statement) if is_assignment else []
            stored = {n.id for n in nodes if isinstance(n, ast.Name) and type(n.ctx) is ast.Store}
            body += [ast.parse(line).body[0] for line in constants if line.split()[0] in stored]
        exec(compile(ast.Module(body, []), path, "exec"), names)
        return names["ModelNew"]

    classes = {constants: class_with(constants) for constants in set(BY_SHAPES.values())}
    construct, forward = model_class.__init__, model_class.forward

    def construct_all(self, *args, **kwargs):
        construct(self, *args, **kwargs)
        others = {constants: other(*args, **kwargs) for constants, other in classes.items()}
        for other in others.values():
            for shared in ("_parameters", "_buffers", "_modules"):
                vars(other)[shared] = vars(self)[shared]
        vars(self)["_by_shapes"] = [(key, others[value]) for key, value in BY_SHAPES.items()]

    def forward_by_shapes(self, *args, **kwargs):
        leaves = tree_leaves((args, kwargs))
        shapes = tuple(leaf.shape for leaf in leaves if hasattr(leaf, "shape"))
        for key, other in self._by_shapes:
            if key[: len(shapes)] == shapes:
                other.training = self.training
                return other.forward(*args, **kwargs)
        return forward(self, *args, **kwargs)

    model_class.__init__, model_class.forward = construct_all, forward_by_shapes


_dispatch_by_shapes(ModelNew)
)";

/// "((4, 16,), (16,),)" for "float32[4, 16]", "2.5" and "int64[16]".
std::string shapes_tuple(const std::vector<std::string>& inputs) {
    std::string tuple = "(";
    for (const std::string& input : inputs) {
        const size_t start = input.find('[');
        if (start == std::string::npos || !input.ends_with(']')) continue;
        const std::string sizes = input.substr(start + 1, input.size() - start - 2);
        if (sizes.find_first_not_of("0123456789, ") != std::string::npos) continue;
        tuple += sizes.empty() ? "(), " : fmt::format("({},), ", sizes);
    }
    return trim(tuple) + ")";
}

}  // namespace

SearchSpace SearchSpace::of(const Source& candidate) {
    constexpr std::string_view fix =
        "Give the candidate constants at its top level, and list their values in TUNE.";
    if (bundle_in(candidate)) refuse(candidate.path + " is no Python file, as tuning needs.", fix);
    std::string text = candidate.text.substr(0, candidate.text.find(dispatch_heading));
    try {
        const Json constants = call_script("_tuning.parameters", Json::array({text}));
        return {std::move(text), constants};
    } catch (const ScriptFailed& failure) {
        refuse(fmt::format("Cannot tune {}: {}.", candidate.path, failure.what()), fix);
    }
}

double SearchSpace::size() const {
    double product = 1;
    for (const TunedConstant& constant : constants_)
        product *= static_cast<double>(constant.values.size());
    return product;
}

std::vector<Configuration> SearchSpace::configurations(size_t most, uint64_t seed) const {
    std::vector<Configuration> all(1);
    for (const TunedConstant& constant : constants_) all.front().push_back(constant.as_written);
    std::set<Configuration> known{all.front()};
    std::mt19937_64 generator(seed);
    const bool takes_all = size() <= static_cast<double>(most);
    for (size_t number = 0; takes_all ? static_cast<double>(number) < size() : all.size() < most;
         ++number) {
        Configuration next;
        size_t digits = number;
        for (const TunedConstant& constant : constants_) {
            const size_t count = constant.values.size();
            next.push_back(constant.values[(takes_all ? digits : generator()) % count]);
            digits /= count;
        }
        if (known.insert(next).second) all.push_back(std::move(next));
    }
    return all;
}

std::string SearchSpace::describe(const Configuration& configuration) const {
    std::string words;
    for (size_t at = 0; at < constants_.size(); ++at)
        words += fmt::format("{}={} ", constants_[at].name, configuration.at(at));
    return trim(words);
}

std::string SearchSpace::source_for(const Configuration& configuration,
                                    const std::vector<ShapeChoice>& exceptions) const {
    std::vector<size_t> last_first(constants_.size());
    std::iota(last_first.begin(), last_first.end(), 0);
    std::ranges::sort(last_first, std::greater(),
                      [this](size_t at) { return constants_[at].begin; });
    std::string text = text_;
    for (const size_t at : last_first) {
        const TunedConstant& constant = constants_[at];
        text.replace(constant.begin, constant.end - constant.begin, configuration.at(at));
    }
    if (exceptions.empty()) return text;

    text += std::string(dispatch_heading) + "BY_SHAPES = {\n";
    for (const ShapeChoice& exception : exceptions) {
        std::vector<std::string> lines;
        for (size_t at = 0; at < constants_.size(); ++at) {
            const TunedConstant& constant = constants_[at];
            const std::string& value = exception.configuration.at(at);
            lines.push_back(dump(
                Json(constant.name + " = " +
                     (constant.wrapper.empty() ? value
                                               : fmt::format("{}({})", constant.wrapper, value)))));
        }
        text +=
            fmt::format("    {}: ({},),\n", shapes_tuple(exception.inputs), fmt::join(lines, ", "));
    }
    return text + "}\n" + std::string(dispatch_code);
}

}  // namespace warpjudge

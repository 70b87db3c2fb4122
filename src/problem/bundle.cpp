#include "problem/bundle.hpp"

#include "verdict/codes.hpp"

namespace warpjudge {
namespace {

constexpr int bundle_version = 1;
constexpr std::string_view bundle_start = R"({"warpjudge_bundle":)";

Bundle restored_bundle(Field json) {
    if (json["warpjudge_bundle"].integer() != bundle_version)
        throw std::runtime_error("it needs a later warpjudge");
    Bundle bundle{json["format"].text(), {}, json["statement"].text(), json["details"].json()};
    for (const Field file : json["files"].items())
        bundle.files.push_back({file["path"].text(), file["text"].text()});
    if (bundle.files.empty()) throw std::runtime_error("it holds no code");
    if (!bundle.details.is_object() && !bundle.details.is_null())
        throw std::runtime_error("its `details` are not an object");
    return bundle;
}

}  // namespace

std::string Bundle::to_text() const {
    OrderedJson listed = OrderedJson::array();
    for (const File& file : files) listed.push_back({{"path", file.path}, {"text", file.text}});
    return dump(OrderedJson{{"warpjudge_bundle", bundle_version},
                            {"format", format},
                            {"files", listed},
                            {"statement", statement},
                            {"details", details}});
}

std::optional<Bundle> bundle_in(const Source& source) {
    if (!source.text.starts_with(bundle_start)) return std::nullopt;
    std::string why_not;
    try {
        if (const auto json = parse_shallow_json(source.text, &why_not))
            return restored_bundle({*json, "the bundle"});
    } catch (const std::runtime_error& error) {
        why_not = error.what();
    }
    throw Rejection{
        {codes::unreadable_file, fmt::format("Cannot read {}: {}.", source.path, why_not)}};
}

Source main_file_of(const Source& source) {
    const std::optional<Bundle> bundle = bundle_in(source);
    if (!bundle) return source;
    return {bundle->files.front().path, bundle->files.front().text, source.folder};
}

}  // namespace warpjudge

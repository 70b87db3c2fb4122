#include "verdict/verdict.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace warpjudge {
namespace {

constexpr int verdict_schema = 2;

auto identity_of(const Finding& finding) {
    return std::tuple(finding.code, finding.message, finding.workload,
                      finding.location ? finding.location->line : 0);
}

}  // namespace

std::string WorstError::place() const {
    return index.empty() ? output : fmt::format("{}[{}]", output, fmt::join(index, ", "));
}

bool Verdict::has(const Code& code) const {
    return std::ranges::count(findings, code.name, &Finding::code) > 0;
}

const Finding& Verdict::error() const {
    static const Finding none;
    return is_accepted() || findings.empty() ? none : findings.front();
}

void Verdict::add(Finding finding) {
    if (std::ranges::count(findings, identity_of(finding), identity_of) > 0) return;
    if (is_accepted()) status = finding.status;
    const auto place = std::ranges::upper_bound(findings, finding.severity, {}, &Finding::severity);
    findings.insert(place, std::move(finding));
}

void Verdict::add_first(Finding finding) {
    if (std::ranges::count(findings, finding.code, &Finding::code) == 0) add(std::move(finding));
}

void Verdict::withhold_credit(bool keeps_notes) {
    if (is_accepted()) return;
    timing.reset();
    if (keeps_notes) return;
    std::erase_if(findings, [](const Finding& one) { return one.severity == Severity::note; });
}

OrderedJson to_stored(const Verdict& verdict) {
    OrderedJson json{{"schema", verdict_schema}};
    visit_members(verdict, [&](const char* key, auto& member) { json[key] = stored(member); });
    if (verdict.profile) json["profile"] = *verdict.profile;
    return json;
}

void from_stored(Field json, Verdict& verdict) {
    if (const auto schema = json["schema"].integer();
        schema && (*schema < 1 || *schema > verdict_schema))
        throw std::runtime_error(fmt::format("schema {} needs a later warpjudge", *schema));
    if (!json["status"]) throw std::runtime_error("a verdict has no status");
    verdict.versions.warpjudge.clear();
    visit_members(verdict, [&](const char* key, auto& member) { restore(json[key], member); });
    if (json.json().contains("profile")) verdict.profile = json["profile"].json();
}

}  // namespace warpjudge

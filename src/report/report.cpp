#include "report/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/sha256.hpp"
#include "report/html.hpp"
#include "report/pages.hpp"
#include "report/site.hpp"
#include "scores/export.hpp"

namespace warpjudge {
namespace {

constexpr const char* index_name = "index.html";
constexpr std::string_view page_suffix = ".html";
constexpr size_t page_hash_digits = 12;
constexpr size_t most_page_stem_bytes = 80;

/// Calls `take` with each one's name and contents.
template <class Take>
void for_each_export(const Run& run, const Scores& scores, Take take) {
    take("scores.json", dump(to_json(run, scores), 2) + "\n");
    take("scores.csv", scores_csv(scores));
    take("episodes.csv", episodes_csv(run.episodes));
}

void remove_stale_pages(const Site& site, std::span<const EpisodeSummary> with_pages) {
    std::set<std::string> current;
    for (const EpisodeSummary& episode : with_pages) current.insert(page_name_of(episode.record));
    site.remove_stale(pages_folder, page_start, [&](const fs::path& name) {
        return is_page_name(name) && !current.contains(name);
    });
}

}  // namespace

std::string page_name_of(std::string_view record) {
    const fs::path file(record);
    // Plain letters need no escaping in a link, and the hash keeps apart what they run together.
    std::string stem;
    for (const char c : (file.filename() == episode_file_name ? file.parent_path()
                                                              : file.parent_path() / file.stem())
                            .string()) {
        const bool is_plain = (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
        if (is_plain || (!stem.empty() && stem.back() != '_')) stem += is_plain ? c : '_';
    }
    stem.erase(0, stem.size() - std::min(stem.size(), most_page_stem_bytes));
    return fmt::format("{}/{}-{}{}", pages_folder, stem.empty() ? "episode" : stem,
                       sha256_hex(record).substr(0, page_hash_digits), page_suffix);
}

bool is_page_name(const fs::path& file) {
    const std::string stem = file.stem();
    const size_t dash = stem.find_last_not_of("0123456789abcdef");
    return file.extension() == page_suffix && dash != std::string::npos && dash == stem.find('-') &&
           stem.size() == dash + 1 + page_hash_digits;
}

Run write_report(const RunFiles& files, const fs::path& out, std::string_view against) {
    const Site site(out);
    site.require_free(index_name, page_start);
    for_each_export({}, {}, [&](const char* name, const std::string& empty_export) {
        site.require_free(name, empty_export);
    });
    const bool is_lone = files.records.size() == 1 && !files.planned;
    Run run = read_run(files, against, [&](const Record& record, const EpisodeSummary& summary) {
        site.put(is_lone ? index_name : page_name_of(summary.record),
                 episode_page(record, summary, is_lone ? std::nullopt : std::optional(files.name)));
    });
    if (run.episodes.empty() && !run.planned) return run;
    const Scores scores = score(run.episodes);
    for_each_export(run, scores, [&](const char* name, const std::string& contents) {
        site.put(name, contents);
    });
    // In this order no link of the index ever leads nowhere.
    if (!is_lone) site.put(index_name, overview_page(run, scores));
    remove_stale_pages(site, is_lone ? std::span<const EpisodeSummary>() : run.episodes);
    return run;
}

}  // namespace warpjudge

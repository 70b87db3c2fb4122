#include "report/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/sha256.hpp"
#include "report/figure_file.hpp"
#include "report/html.hpp"
#include "report/pages.hpp"
#include "report/search_page.hpp"
#include "report/site.hpp"
#include "scores/export.hpp"

namespace warpjudge {
namespace {

constexpr const char* index_name = "index.html";
constexpr const char* problems_name = "problems.html";
constexpr std::string_view page_suffix = ".html";
constexpr size_t page_hash_digits = 12;
constexpr size_t most_page_stem_bytes = 80;

/// Calls `take` with each one's name and contents.
template <class Take>
void for_each_export(const ScoredRun& report, Take take) {
    take("scores.json", dump(to_json(report.run, report.scores, report.comparisons), 2) + "\n");
    take("scores.csv", scores_csv(report.scores));
    take("comparisons.csv", comparisons_csv(report.comparisons));
    take("problems.csv", problems_csv(report.scores.models));
    take("episodes.csv", episodes_csv(report.run.episodes));
}

void put_figures(const Site& site, std::span<const RunFigure> figures) {
    for (const RunFigure& figure : figures) {
        site.put(fs::path(figures_folder) / (figure.name + ".svg"), figure_svg(figure.plot));
        site.put(fs::path(figures_folder) / (figure.name + ".csv"), figure.csv);
    }
}

void remove_stale_figures(const Site& site, std::span<const RunFigure> figures) {
    for (const auto& [suffix, start] :
         {std::pair(".svg", figure_start), {".csv", figure_data_start}}) {
        site.remove_stale(figures_folder, start, [&](const fs::path& name) {
            return name.extension() == suffix && is_figure_name(name) &&
                   std::ranges::count(figures, name.stem().string(), &RunFigure::name) == 0;
        });
    }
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

ScoredRun::ScoredRun(Run records, std::string_view versus)
    : run(std::move(records)),
      scores(score(run.episodes)),
      comparisons(compare_models(scores.models, versus)) {}

ScoredRun write_report(const RunFiles& files, const fs::path& out, const ReportOptions& options) {
    const Site site(out);
    const std::optional<SearchRecord> search = search_of(files);
    const bool is_lone = files.records.size() == 1 && !files.planned && !search;
    site.require_free(index_name, page_start);
    if (!is_lone) site.require_free(problems_name, page_start);
    for_each_export({{}, ""}, [&](const char* name, const std::string& empty_export) {
        site.require_free(name, empty_export);
    });
    const auto put_page = [&](const Record& record, const EpisodeSummary& summary) {
        site.put(is_lone ? index_name : page_name_of(summary.record),
                 episode_page(record, summary, is_lone ? std::nullopt : std::optional(files.name)));
    };
    ScoredRun report(read_run(files, options.against, put_page), options.versus);
    const Run& run = report.run;
    if (run.episodes.empty() && !run.planned) return report;
    for_each_export(
        report, [&](const char* name, const std::string& contents) { site.put(name, contents); });
    // In this order no link of the index ever leads nowhere.
    const std::vector<RunFigure> figures =
        is_lone || search ? std::vector<RunFigure>() : figures_of(report.scores);
    put_figures(site, figures);
    if (is_lone) {
        site.remove_stale("", page_start,
                          [](const fs::path& name) { return name == problems_name; });
    } else if (search) {
        site.put(index_name, search_page(*search, run));
    } else {
        site.put(problems_name, problems_page(run, report.scores));
        site.put(index_name, overview_page(run, report.scores, report.comparisons, figures));
    }
    remove_stale_figures(site, figures);
    remove_stale_pages(site, is_lone ? std::span<const EpisodeSummary>() : run.episodes);
    return report;
}

}  // namespace warpjudge

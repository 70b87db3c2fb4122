#include "records/episode_file.hpp"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>

#include "base/text.hpp"
#include "sandbox/view.hpp"

namespace warpjudge {
namespace {

constexpr int episode_format = 1;
constexpr int most_record_levels = 256;  // above what a provider's items or a verdict can bring

using Line = OrderedJson;

constexpr std::array reply_end_names{"complete", "truncated", "refused"};

// ---- Writing ----

Line line_of(const Opening& opening) {
    const Placement& place = opening.placement;
    const ModelRecord& model = opening.model;
    return {{"type", "opening"},
            {"format", episode_format},
            {"warpjudge", WARPJUDGE_VERSION},
            {"started_at", opening.started_at},
            {"model", {{"name", model.name}, {"api", model.api}, {"base_url", model.base_url}}},
            {"placement",
             {{"model", place.model},
              {"level", place.level},
              {"variant", place.variant},
              {"problem_id", place.problem_id},
              {"sample", place.sample}}},
            {"hardware", opening.hardware},
            {"backend", opening.backend},
            {"precision", opening.precision},
            {"tools", opening.tools},
            {"settings", opening.settings},
            {"problem", {{"path", opening.problem.path}, {"source", opening.problem.source}}},
            {"system_prompt", opening.system_prompt}};
}

Line tokens_json(const std::optional<TokenCounts>& tokens) {
    if (!tokens) return nullptr;
    return {{"input", tokens->input},
            {"cached_input", tokens->cached_input},
            {"output", tokens->output},
            {"reasoning", tokens->reasoning}};
}

Line line_of(const std::string& prompt, const Reply& reply) {
    Line calls = Line::array();
    for (const ToolCall& call : reply.calls)
        calls.push_back({{"id", call.id}, {"name", call.name}, {"arguments", call.arguments}});
    return {{"type", "reply"},
            {"end", reply_end_names.at(static_cast<size_t>(reply.end))},
            {"elapsed_s", reply.elapsed_s},
            {"retries", reply.retries},
            {"tokens", tokens_json(reply.tokens)},
            {"prompt", prompt},
            {"reasoning", reply.reasoning},
            {"text", reply.text},
            {"calls", calls},
            {"items", reply.items}};
}

// ---- Reading ----

Opening opening_in(const Line& line) {
    const Line& problem = line.at("problem");
    const Line& model = line.at("model");
    const Line& place = line.at("placement");
    Placement placement;
    place.at("model").get_to(placement.model);
    place.at("level").get_to(placement.level);
    place.at("variant").get_to(placement.variant);
    place.at("problem_id").get_to(placement.problem_id);
    place.at("sample").get_to(placement.sample);
    return {line.at("started_at"),
            {problem.at("path"), problem.at("source")},
            {model.at("name"), model.at("api"), model.at("base_url")},
            placement,
            line.at("hardware"),
            line.at("backend"),
            line.at("precision"),
            line.at("system_prompt"),
            line.at("tools"),
            line.at("settings")};
}

template <class Enum, class Namer>
Enum value_named(const std::string& name, Enum last, Namer name_of_value) {
    for (size_t i = 0; i <= static_cast<size_t>(last); ++i) {
        if (name_of_value(static_cast<Enum>(i)) == name) return static_cast<Enum>(i);
    }
    throw std::runtime_error(fmt::format("'{}' is unknown", shorten(name, 40)));
}

EpisodeTurn turn_in(Line& line) {
    EpisodeTurn turn{line.at("prompt"), {}, {}};
    Reply& reply = turn.reply;
    line.at("text").get_to(reply.text);
    line.at("reasoning").get_to(reply.reasoning);
    for (const Line& call : line.at("calls"))
        reply.calls.push_back({call.at("id"), call.at("name"), call.at("arguments")});
    reply.items = std::move(line.at("items"));
    reply.end = value_named(line.at("end"), ReplyEnd::refused, [](ReplyEnd end) {
        return reply_end_names.at(static_cast<size_t>(end));
    });
    if (const Line& tokens = line.at("tokens"); !tokens.is_null()) {
        reply.tokens = {tokens.at("input"), tokens.at("cached_input"), tokens.at("output"),
                        tokens.at("reasoning")};
    }
    line.at("elapsed_s").get_to(reply.elapsed_s);
    line.at("retries").get_to(reply.retries);
    return turn;
}

Line take_verdict(Line& line) {
    Line& verdict = line.at("verdict");
    if (!verdict.is_null() && !verdict.at("status").is_string())
        throw std::runtime_error("its verdict has no status");
    return std::move(verdict);
}

void add_result_in(Line& line, Episode& episode) {
    EpisodeTurn* turn = episode.turns.empty() ? nullptr : &episode.turns.back();
    if (turn == nullptr || turn->results.size() == turn->reply.calls.size())
        throw std::runtime_error("it is a result that no call waits for");
    turn->results.push_back(
        {line.at("success"), line.at("output"), take_verdict(line), line.at("elapsed_s")});
}

Ending ending_in(Line& line) {
    const auto name = [](EndReason reason) { return name_of(reason); };
    return {line.at("finished_at"), value_named(line.at("reason"), EndReason::rejudged, name),
            line.at("kernel").get<std::optional<std::string>>(), take_verdict(line),
            line.value("cut_reply_s", 0.0)};
}

/// The writer takes its own lines this way too, so that it holds just what a reader would.
void take_line(std::string_view text, std::optional<Episode>& episode) {
    std::string why_not;
    std::optional<Line> parsed = parse_shallow_json(text, &why_not, most_record_levels);
    if (!parsed) throw std::runtime_error(why_not);
    Line& line = *parsed;
    const std::string type = line.at("type");
    if (!episode) {
        if (type != "opening") throw std::runtime_error("it is not the opening");
        if (const int format = line.at("format"); format != episode_format)
            throw std::runtime_error(fmt::format("format {} needs a later warpjudge", format));
        episode.emplace().opening = opening_in(line);
        return;
    }
    if (episode->ending) throw std::runtime_error("it follows the ending");
    episode->pause.reset();
    if (type == "reply") {
        episode->turns.push_back(turn_in(line));
    } else if (type == "result") {
        add_result_in(line, *episode);
    } else if (type == "pause") {
        episode->pause = {line.at("at"), line.at("cause"), line.at("message"),
                          line.at("needs_user")};
    } else if (type == "ending") {
        episode->ending = ending_in(line);
    } else {
        throw std::runtime_error(
            fmt::format("a line of type '{}' is out of place", shorten(type, 40)));
    }
}

size_t whole_lines_bytes(std::string_view text) {
    return text.rfind('\n') + 1;
}

std::optional<Episode> episode_in(std::string_view text, const fs::path& file) {
    std::optional<Episode> episode;
    text = text.substr(0, whole_lines_bytes(text));
    for (size_t number = 1; !text.empty(); ++number) {
        const std::string_view line = text.substr(0, text.find('\n') + 1);
        text.remove_prefix(line.size());
        try {
            if (line != "\n" && line != "\r\n") take_line(line, episode);
        } catch (const std::exception& error) {
            throw UnreadableRecord(fmt::format("{}:{} cannot be read: {}.", file.string(), number,
                                               printable(shorten(error.what(), 200))));
        }
    }
    return episode;
}

/// Of the open file, and not of the process, so that it also holds between threads. NFS honours it.
bool try_lock(const Fd& file, const fs::path& path) {
    struct flock whole {};
    whole.l_type = F_WRLCK;
    whole.l_whence = SEEK_SET;
    if (fcntl(file.get(), F_OFD_SETLK, &whole) == 0) return true;
    if (errno != EAGAIN && errno != EACCES) throw_errno("lock " + path.string());
    return false;
}

bool write_durably(const Fd& file, std::string_view text, size_t offset_bytes) {
    for (size_t done = 0; done < text.size();) {
        const ssize_t count = pwrite(file.get(), text.data() + done, text.size() - done,
                                     static_cast<off_t>(offset_bytes + done));
        if (count < 0 && errno != EINTR) return false;
        done += std::max<ssize_t>(count, 0);
    }
    return fdatasync(file.get()) == 0;
}

}  // namespace

std::optional<Episode> read_episode(const fs::path& file) {
    try {
        return episode_in(read_file(file), file);
    } catch (const std::system_error& error) {
        if (error.code() == std::errc::no_such_file_or_directory) return std::nullopt;
        throw UnreadableRecord(
            fmt::format("{} cannot be read: {}.", file.string(), error.code().message()));
    }
}

EpisodeFile::EpisodeFile(const fs::path& folder) : path_(folder / episode_file_name) {
    fs::create_directories(folder);
    file_ = Fd(::open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
    if (!file_) throw_errno("open " + path_.string());
    if (!try_lock(file_, path_))
        throw RecordBusy("Another process is writing " + path_.string() + ".");
    hide_from_candidates(folder);
    const std::string text = read_file(path_);
    episode_ = episode_in(text, path_);
    size_bytes_ = whole_lines_bytes(text);
    if (size_bytes_ < text.size() && ftruncate(file_.get(), static_cast<off_t>(size_bytes_)) != 0)
        throw_errno("drop the unfinished line of " + path_.string());
}

void EpisodeFile::open(const Opening& opening) {
    append(line_of(opening));
}

void EpisodeFile::add_reply(const std::string& prompt, const Reply& reply) {
    append(line_of(prompt, reply));
}

void EpisodeFile::add_result(const ToolResult& result) {
    append({{"type", "result"},
            {"success", result.success},
            {"elapsed_s", result.elapsed_s},
            {"output", result.output},
            {"verdict", result.verdict}});
}

void EpisodeFile::pause(const Pause& pause) {
    append({{"type", "pause"},
            {"at", pause.at},
            {"cause", pause.cause},
            {"message", pause.message},
            {"needs_user", pause.needs_user}});
}

void EpisodeFile::end(const Ending& ending) {
    append({{"type", "ending"},
            {"finished_at", ending.finished_at},
            {"reason", name_of(ending.reason)},
            {"cut_reply_s", ending.cut_reply_s},
            {"kernel", ending.kernel},
            {"verdict", ending.verdict}});
}

void EpisodeFile::start_over() {
    if (ftruncate(file_.get(), 0) != 0) throw_errno("empty " + path_.string());
    size_bytes_ = 0;
    episode_.reset();
}

void EpisodeFile::append(const OrderedJson& line) {
    const std::string text = dump(line) + "\n";
    std::optional<Episode> longer = episode_;
    take_line(text, longer);  // so nothing is written that could not be read back
    if (!write_durably(file_, text, size_bytes_)) {
        const int cause = errno;
        // If this fails too, the next writer drops what is left.
        std::ignore = ftruncate(file_.get(), static_cast<off_t>(size_bytes_));
        errno = cause;
        throw_errno("write " + path_.string());
    }
    size_bytes_ += text.size();
    episode_ = std::move(longer);
}

std::string utc_now() {
    return fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time(nullptr)));
}

}  // namespace warpjudge

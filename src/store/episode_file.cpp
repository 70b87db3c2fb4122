#include "store/episode_file.hpp"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>

#include "base/text.hpp"
#include "sandbox/view.hpp"
#include "store/episode_keys.hpp"

namespace warpjudge {

namespace {

constexpr int episode_format = 1;
constexpr int most_record_levels = 256;  // above what a provider's items or a verdict can bring

using Line = OrderedJson;

/// `line` has its type, and whatever else is no member of `part`.
template <class Part>
Line line_of(Line line, const Part& part) {
    line.update(stored(part));
    return line;
}

/// A line that lacks a member is damaged, but for those that the format has gained since.
template <class Part>
Part part_in(const Line& line) {
    Part part;
    visit_members(part, [&](const std::string& key, auto& member) {
        const bool is_later =
            key == "cut_reply_s" || (std::is_same_v<Part, ToolResult> && key == "kernel");
        if (!is_later || line.contains(key)) restore({line.at(key), key}, member);
    });
    return part;
}

void add_result_in(const Line& line, Episode& episode) {
    EpisodeTurn* turn = episode.turns.empty() ? nullptr : &episode.turns.back();
    if (turn == nullptr || turn->results.size() == turn->reply.calls.size())
        throw std::runtime_error("it is a result that no call waits for");
    turn->results.push_back(part_in<ToolResult>(line));
}

/// The writer takes its own lines this way too, so that it holds just what a reader would.
void take_line(std::string_view text, std::optional<Episode>& episode) {
    std::string why_not;
    const std::optional<Line> parsed = parse_shallow_json(text, &why_not, most_record_levels);
    if (!parsed) throw std::runtime_error(why_not);
    const Line& line = *parsed;
    const std::string type = line.at("type");
    if (!episode) {
        if (type != "opening") throw std::runtime_error("it is not the opening");
        if (const int format = line.at("format"); format != episode_format)
            throw std::runtime_error(fmt::format("format {} needs a later warpjudge", format));
        episode.emplace().opening = part_in<Opening>(line);
        return;
    }
    if (episode->ending) throw std::runtime_error("it follows the ending");
    episode->pause.reset();
    if (type == "reply") {
        episode->turns.push_back({line.at("prompt"), part_in<Reply>(line), {}});
    } else if (type == "result") {
        add_result_in(line, *episode);
    } else if (type == "pause") {
        episode->pause = part_in<Pause>(line);
    } else if (type == "ending") {
        episode->ending = part_in<Ending>(line);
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
    append(
        line_of({{"type", "opening"}, {"format", episode_format}, {"warpjudge", WARPJUDGE_VERSION}},
                opening));
}

void EpisodeFile::add_reply(const std::string& prompt, const Reply& reply) {
    append(line_of({{"type", "reply"}, {"prompt", prompt}}, reply));
}

void EpisodeFile::add_result(const ToolResult& result) {
    append(line_of({{"type", "result"}}, result));
}

void EpisodeFile::pause(const Pause& pause) {
    append(line_of({{"type", "pause"}}, pause));
}

void EpisodeFile::end(const Ending& ending) {
    append(line_of({{"type", "ending"}}, ending));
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

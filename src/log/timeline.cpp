#include "log/timeline.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <mutex>

#include "base/files.hpp"
#include "base/json.hpp"

namespace warpjudge {
namespace {

const std::optional<std::string> timeline_path = environment_variable("WARPJUDGE_TIMELINE");

constexpr std::array track_names{"Verdicts", "Turns on the device", "Workers starting and ending"};

/// This clock is the same in all the machine's processes.
int64_t now_us() {
    const auto now = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration_cast<std::chrono::microseconds>(now).count();
}

bool is_empty_or_ours(const fs::path& file) {
    constexpr std::string_view start = "[\n{\"args\":{\"name\":\"Verdicts\"}";
    return start.starts_with(read_file(file, start.size()));
}

class TimelineFile {
  public:
    static TimelineFile& opened() {
        static TimelineFile file;
        return file;
    }

    /// Each event replaces the closing bracket, so the file is whole whenever a process is killed.
    void add(const Json& event) {
        constexpr std::string_view ending = "\n]\n";
        const std::lock_guard lock(mutex_);
        flock(file_.get(), LOCK_EX);
        const off_t end = lseek(file_.get(), 0, SEEK_END) - std::ssize(ending);
        const std::string text = (end > 0 ? ",\n" : "[\n") + dump(event) + std::string(ending);
        // A full disk costs the timeline, and not the verdict.
        std::ignore = pwrite(file_.get(), text.data(), text.size(), std::max<off_t>(end, 0));
        flock(file_.get(), LOCK_UN);
    }

  private:
    TimelineFile() : file_(open(timeline_path->c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0644)) {
        if (!file_) throw_errno("open " + *timeline_path);
        if (!fs::is_regular_file(*timeline_path) || !is_empty_or_ours(*timeline_path))
            throw std::runtime_error("WARPJUDGE_TIMELINE must name a new file or a timeline, not " +
                                     *timeline_path);
        for (size_t track = 0; track < track_names.size(); ++track) {
            add({{"ph", "M"},
                 {"name", "process_name"},
                 {"pid", track},
                 {"args", {{"name", track_names.at(track)}}}});
        }
    }

    Fd file_;
    std::mutex mutex_;
};

}  // namespace

Span::Span(Track track, std::string name, std::string detail)
    : track_(track), name_(std::move(name)), detail_(std::move(detail)), start_us_(now_us()) {
    if (timeline_path) TimelineFile::opened();
}

Span::~Span() {  // NOLINT(bugprone-exception-escape): the file is open
    if (!timeline_path) return;
    TimelineFile::opened().add({{"ph", "X"},
                                {"name", name_},
                                {"pid", static_cast<int>(track_)},
                                {"tid", gettid()},
                                {"ts", start_us_},
                                {"dur", now_us() - start_us_},
                                {"args", {{"detail", detail_}}}});
}

}  // namespace warpjudge

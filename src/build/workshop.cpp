#include "build/workshop.hpp"

#include <fmt/format.h>

#include "pool/worker.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_log_bytes = size_t{4} << 20;
constexpr size_t most_output_bytes = size_t{256} << 20;

// A process's pipe keeps only the end of its output, and the first errors are the ones that count.
// nvcc names its temporary files after its process id, which is the same in every sandbox, and
// removes all of that name when it ends. So each job has its own folder for them.
constexpr const char* run_with_log =
    R"(cd "$1" && log=$2 && shift 2 && mkdir "$log.tmp" && TMPDIR="$log.tmp" exec "$@" >"$log" 2>&1)";

}  // namespace

Workshop::Workshop(Variables variables, View view, Budget& budget)
    : scratch_(cache_folder() / "scratch"),
      variables_(std::move(variables)),
      view_(std::move(view)),
      budget_(budget) {
    view_.add(scratch_.path());
    variables_["LC_ALL"] = "C";  // messages are parsed
}

void Workshop::write(const std::string& name, std::string_view text) const {
    replace_file(path(name), text);
}

std::string Workshop::read(const std::string& name) const {
    return read_left_file(path(name), most_output_bytes).value_or("");
}

Workshop::Job Workshop::start(const Arguments& command) {
    const fs::path log = path(fmt::format("{}.log", jobs_started_++));
    const Arguments shell{"/bin/sh", "-c", run_with_log, "sh", scratch_.path(), log};
    return {spawn_confined(shell + command, variables_, scratch_.path(), view_), log};
}

ToolRun Workshop::finish(Job job) {
    budget_.spent_s += job.process.await_exit(budget_.left_s());
    const auto& status = job.process.exit_status();
    if (!status) {
        const std::string message = fmt::format("did not finish within {:g} s", budget_.limit_s);
        throw WorkerError(Role::builder, {Fault::timed_out, message, std::nullopt}, "");
    }
    if (status->excess) {
        const std::string message = "It " + status->describe() + ".";
        throw WorkerError(Role::builder, {Fault::out_of_memory, message, std::nullopt}, "");
    }
    return {job.process.succeeded(),
            read_left_file(job.log, most_log_bytes).value_or(job.process.output_tail())};
}

bool Workshop::await_file(Job& job, const std::string& name) {
    constexpr double interval_s = 0.01;
    while (!read_left_file(path(name), 0)) {
        if (job.process.exit_status() || budget_.left_s() <= 0) return false;
        budget_.spent_s += job.process.await_exit(interval_s);
    }
    return true;
}

std::set<std::string> Workshop::files_read() const {
    const std::string cache = cache_folder() / "";
    std::set<std::string> files;
    for (const auto& entry : fs::directory_iterator(scratch_.path())) {
        if (entry.path().extension() != ".d") continue;
        for (const std::string& file : parse_prerequisites(read(entry.path().filename()))) {
            if (file.starts_with('/') && !file.starts_with(cache)) files.insert(file);
        }
    }
    return files;
}

std::vector<std::string> parse_prerequisites(std::string_view rules) {
    std::vector<std::string> files;
    std::string word;
    for (size_t i = 0; i <= rules.size(); ++i) {
        const char byte = i < rules.size() ? rules[i] : '\n';
        const char next = i + 1 < rules.size() ? rules[i + 1] : '\n';
        if ((byte == '\\' && (next == ' ' || next == '#')) || (byte == '$' && next == '$')) {
            word += rules[++i];
        } else if (byte != ' ' && byte != '\t' && byte != '\n' && (byte != '\\' || next != '\n')) {
            word += byte;
        } else {
            if (word == ":" && !files.empty()) files.pop_back();  // nvcc puts a space before it
            if (!word.empty() && !word.ends_with(':')) files.push_back(word);
            word.clear();
        }
    }
    return files;
}

}  // namespace warpjudge

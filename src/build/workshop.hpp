#pragma once

#include <set>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "sandbox/process.hpp"

namespace warpjudge {

using Arguments = std::vector<std::string>;

inline Arguments operator+(Arguments first, const Arguments& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

struct ToolRun {
    bool succeeded = false;
    std::string log;
};

/// A scratch folder in which compilers run, confined, several at a time, and within a budget.
class Workshop {
  public:
    struct Job {
        Process process;
        fs::path log;
    };

    /// The compilers read `view`.
    Workshop(Variables variables, View view, Budget& budget);

    const ScratchFolder& scratch() const { return scratch_; }
    const View& view() const { return view_; }
    void let_read(const fs::path& path) { view_.add(path); }

    fs::path path(const std::string& name) const { return scratch_.path() / name; }
    void write(const std::string& name, std::string_view text) const;

    /// What a tool has left here, or nothing.
    std::string read(const std::string& name) const;

    Job start(const Arguments& command);

    /// Charges the wait to the budget. Throws WorkerError once that is spent, or a cap is passed.
    ToolRun finish(Job job);

    /// Waits, at the budget's cost, until the job has made the file. False if it ended first.
    bool await_file(Job& job, const std::string& name);

    ToolRun run(const Arguments& command) { return finish(start(command)); }

    /// The files outside the cache that the tools have listed in `*.d` files here.
    std::set<std::string> files_read() const;

  private:
    ScratchFolder scratch_;
    Variables variables_;
    View view_;
    Budget& budget_;
    size_t jobs_started_ = 0;
};

/// The prerequisites in a dependency file, which has the syntax of a makefile.
std::vector<std::string> parse_prerequisites(std::string_view rules);

}  // namespace warpjudge

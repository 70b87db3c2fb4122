#include "serve/job_book.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "log/log.hpp"
#include "problem/seeds.hpp"

namespace warpjudge {

enum class JobState : uint8_t { queued, running, done, cancelled };
NLOHMANN_JSON_SERIALIZE_ENUM(JobState, {{JobState::queued, "queued"},
                                        {JobState::running, "running"},
                                        {JobState::done, "done"},
                                        {JobState::cancelled, "cancelled"}})

namespace {

constexpr double collection_grace_s = 5;  // for clients that poll, while the service drains
// A job that brings the service down must not do so for ever.
constexpr size_t most_starts = 5;

std::string result_text(const std::string& kind, const ToolResult& result) {
    if (find_tool(kind) == nullptr) return dump(stored(result.verdict));
    return dump(OrderedJson{{"success", result.success},
                            {"output", result.output},
                            {"verdict", stored(result.verdict)}});
}

std::string status_for_metrics(const ToolResult& result) {
    if (result.verdict) return std::string(name_of(result.verdict->status));
    return result.success ? "passed" : "failed";
}

double to_the_microsecond(double seconds) {
    return std::round(seconds * 1e6) / 1e6;
}

}  // namespace

struct JobBook::Job {
    StoredJob stored;  ///< its times are set once that state is over
    JobQueue::Id place = 0;
    bool has_run = false;
    Stopwatch in_state = {};
    std::optional<std::string> stage = std::nullopt;

    JobState state() const {
        if (stored.has_ended) return stored.result ? JobState::done : JobState::cancelled;
        return has_run ? JobState::running : JobState::queued;
    }
};

class JobBook::JobProgress : public Progress {
  public:
    JobProgress(JobBook& book, Job& job) : book_(book), job_(job) {}

    void working(const std::string& stage, const std::string& /*activity*/) override {
        const std::lock_guard lock(book_.mutex_);
        if (job_.state() == JobState::running) job_.stage = stage;
    }

    void admitted() override {
        const std::lock_guard lock(book_.mutex_);
        if (job_.state() == JobState::queued) book_.count_as_running(job_);
    }

  private:
    JobBook& book_;
    Job& job_;
};

JobBook::JobBook(size_t jobs, size_t early_jobs, JobStore store, Performer perform,
                 ServiceMetrics& metrics, std::function<void()> on_result)
    : most_running_(jobs),
      perform_(std::move(perform)),
      metrics_(metrics),
      on_result_(std::move(on_result)),
      store_(std::move(store)),
      queue_(jobs + early_jobs) {}

void JobBook::resume(const RequestReader& read) {
    const std::lock_guard lock(mutex_);
    store_.visit_open_requests([&](const StoredRequest& request) {
        std::vector<Task> tasks;
        std::string refusal;
        try {
            tasks = read(request);
        } catch (const BadArguments& error) {
            refusal = error.what();
        }
        std::vector<StoredJob> jobs = store_.jobs_of(request.id);
        for (size_t i = 0; i < jobs.size(); ++i) {
            if (jobs[i].has_ended) continue;
            const Handle job = admit(std::move(jobs[i]));
            if (tasks.empty()) {
                give_up(job, "The service was started again, and refuses this job now: " + refusal);
            } else if (job->stored.starts >= most_starts) {
                give_up(job, fmt::format("The service stopped {} times while it ran this job.",
                                         job->stored.starts));
            } else {
                enqueue(job, std::move(tasks.at(i)));
            }
        }
    });
}

std::vector<JobBook::Handle> JobBook::add(const StoredRequest& request, std::vector<Task> tasks,
                                          bool is_batch) {
    const std::lock_guard lock(mutex_);
    std::vector<StoredJob> stored;
    for (const Task& task : tasks) {
        stored.push_back({is_batch ? fmt::format("{}.{}", request.id, stored.size()) : request.id,
                          std::string(task.kind())});
        if (task.group) stored.back().seed = store_.seed_for(*task.group, fresh_verdict_seed());
    }
    store_.accept(request, stored);
    std::vector<Handle> jobs;
    for (size_t i = 0; i < tasks.size(); ++i)
        enqueue(jobs.emplace_back(admit(std::move(stored[i]))), std::move(tasks[i]));
    return jobs;
}

std::optional<JobBook::Earlier> JobBook::find_earlier(const StoredRequest& request) {
    const std::lock_guard lock(mutex_);
    const std::optional<std::string> digest = store_.digest_of(request.id);
    if (!digest) return std::nullopt;
    Earlier earlier{*digest == request.digest(), {}};
    for (StoredJob& job : store_.jobs_of(request.id))
        earlier.jobs.push_back(handle_for(std::move(job)));
    return earlier;
}

JobBook::Handle JobBook::find(const std::string& id) {
    const std::lock_guard lock(mutex_);
    std::optional<StoredJob> stored = store_.find_job(id);
    return stored ? handle_for(std::move(*stored)) : nullptr;
}

void JobBook::cancel(const Handle& job) {
    const std::lock_guard lock(mutex_);
    if (job->stored.has_ended) return;
    queue_.cancel(job->place);
    end(job, "cancelled", std::nullopt);
}

bool JobBook::has_ended(const std::vector<Handle>& jobs) const {
    const std::lock_guard lock(mutex_);
    return std::all_of(jobs.rbegin(), jobs.rend(),
                       [](const Handle& job) { return job->stored.has_ended; });
}

std::string JobBook::hand_out(const Handle& job) {
    const std::lock_guard lock(mutex_);
    const StoredJob& stored = job->stored;
    uncollected_.erase(stored.id);
    const auto time_in = [&](JobState state, double past_s) {
        return to_the_microsecond(job->state() == state ? job->in_state.elapsed_s() : past_s);
    };
    std::string text =
        dump(OrderedJson{{"schema", 1},
                         {"id", stored.id},
                         {"kind", stored.kind},
                         {"state", job->state()},
                         {"stage", job->stage},
                         {"queued_s", time_in(JobState::queued, stored.queued_s)},
                         {"running_s", time_in(JobState::running, stored.running_s)}});
    return text.insert(text.size() - 1, ",\"result\":" + stored.result.value_or("null"));
}

ServiceLoad JobBook::load() const {
    const std::lock_guard lock(mutex_);
    return load_;
}

bool JobBook::has_uncollected_result() const {
    const std::lock_guard lock(mutex_);
    return std::ranges::any_of(uncollected_, [](const auto& entry) {
        return entry.second.elapsed_s() < collection_grace_s;
    });
}

void JobBook::run(const Handle& job, const Task& task) {
    {
        const std::lock_guard lock(mutex_);
        if (job->stored.has_ended) return;
        if (load_.running < most_running_) count_as_running(*job);
    }
    JobProgress progress(*this, *job);
    const ToolResult result = perform_(task, progress);
    std::string text = result_text(job->stored.kind, result);
    {
        const std::lock_guard lock(mutex_);
        if (!job->stored.has_ended) end(job, status_for_metrics(result), std::move(text));
    }
    on_result_();
}

JobBook::Handle JobBook::handle_for(StoredJob stored) const {
    const auto known = jobs_.find(stored.id);
    return known != jobs_.end() ? known->second : std::make_shared<Job>(Job{std::move(stored)});
}

JobBook::Handle JobBook::admit(StoredJob stored) {
    const Handle job = handle_for(std::move(stored));
    ++load_.queued;
    return jobs_[job->stored.id] = job;
}

void JobBook::enqueue(const Handle& job, Task task) {
    if (job->stored.seed) task.request.check.seed = job->stored.seed;
    job->place = queue_.add([this, job, task = std::move(task)] { run(job, task); });
}

void JobBook::count_as_running(Job& job) {
    job.has_run = true;
    job.stored.queued_s = std::exchange(job.in_state, {}).elapsed_s();
    --load_.queued;
    ++load_.running;
    try {
        store_.count_start(job.stored.id);
    } catch (const DatabaseError& error) {
        write_log("job {} starts uncounted: {}", job.stored.id, error.what());
    }
}

void JobBook::give_up(const Handle& job, const std::string& reason) {
    Verdict verdict;
    verdict.add({codes::judge_failed, reason});
    const ToolResult result{false, tool_output(job->stored.kind, false, reason), verdict};
    end(job, status_for_metrics(result), result_text(job->stored.kind, result));
}

void JobBook::end(const Handle& job, std::string_view status, std::optional<std::string> result) {
    StoredJob& stored = job->stored;
    (job->has_run ? stored.running_s : stored.queued_s) = job->in_state.elapsed_s();
    --(job->has_run ? load_.running : load_.queued);
    stored.has_ended = true;
    stored.result = std::move(result);
    job->stage.reset();
    metrics_.count_job(stored.kind, status);
    std::erase_if(uncollected_,
                  [](const auto& entry) { return entry.second.elapsed_s() >= collection_grace_s; });
    if (stored.result) {
        metrics_.note_times(stored.queued_s, stored.running_s);
        uncollected_[stored.id] = {};
    }
    to_store_.push_back(job);
    store_ended_jobs();
}

void JobBook::store_ended_jobs() {
    try {
        for (; !to_store_.empty(); to_store_.pop_back()) {
            store_.end(to_store_.back()->stored);
            jobs_.erase(to_store_.back()->stored.id);
        }
    } catch (const DatabaseError& error) {
        // They cannot pile up, since a failing store accepts no new jobs either.
        write_log("{} results are in memory alone: {}", to_store_.size(), error.what());
    }
}

}  // namespace warpjudge

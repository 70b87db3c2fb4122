#include "serve/service.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/text.hpp"
#include "problem/seeds.hpp"
#include "serve/request_tasks.hpp"

namespace warpjudge {
namespace {

constexpr double until_it_ends = std::numeric_limits<double>::infinity();
constexpr double longest_retry_after_s = 30;
constexpr size_t most_key_bytes = 128;

HttpReply error_reply(const HttpError& error) {
    HttpReply reply{
        error.status,
        dump(OrderedJson{{"schema", 1},
                         {"error", {{"code", error.code}, {"message", error.message}}}})};
    reply.headers.insert(error.headers.begin(), error.headers.end());
    return reply;
}

void require_method(const ServedRequest& request, std::initializer_list<std::string_view> methods) {
    if (std::find(methods.begin(), methods.end(), request.method) != methods.end()) return;
    const std::string allowed = fmt::to_string(fmt::join(methods, ", "));
    throw HttpError{405, "wrong_method", "This route takes " + allowed + ".", {{"Allow", allowed}}};
}

double patience_of(const ServedRequest& request, double default_s) {
    double patience_s = default_s;
    for (const auto& [name, text] : request.query) {
        if (name != "wait")
            throw BadArguments("The query may hold wait=SECONDS, and not " + shorten(name, 80) +
                               ".");
        const char* end = text.data() + text.size();
        const auto parsed = std::from_chars(text.data(), end, patience_s);
        if (parsed.ec != std::errc() || parsed.ptr != end || std::isnan(patience_s) ||
            patience_s < 0)
            throw BadArguments("wait must be a number of seconds, not '" + shorten(text, 80) +
                               "'.");
    }
    return patience_s;
}

/// The client's own id for the request, which makes it safe to send again.
std::optional<std::string> key_of(const ServedRequest& request) {
    const auto header = request.headers.find("idempotency-key");
    if (header == request.headers.end()) return std::nullopt;
    std::string key = header->second;
    if (key.size() >= 2 && key.front() == '"' && key.back() == '"')  // as the IETF's draft has it
        key = key.substr(1, key.size() - 2);
    const auto is_plain = [](unsigned char c) {
        return std::isalnum(c) != 0 || c == '_' || c == '-';
    };
    if (key.empty() || key.size() > most_key_bytes || !std::ranges::all_of(key, is_plain)) {
        throw BadArguments(
            fmt::format("Idempotency-Key takes up to {} letters, digits, _ and -, such as a UUID, "
                        "and not '{}'.",
                        most_key_bytes, shorten(key, 80)));
    }
    return key;
}

/// Not to be guessed, and not to be met again after a restart.
std::string fresh_request_id() {
    return fmt::format("{:014x}{:014x}", fresh_verdict_seed(), fresh_verdict_seed());
}

std::optional<std::string> after_prefix(const std::string& path, std::string_view prefix) {
    return path.starts_with(prefix) ? std::optional(path.substr(prefix.size())) : std::nullopt;
}

HttpReply tool_listing() {
    OrderedJson tools = OrderedJson::array();
    for (const Tool& tool : all_tools()) {
        tools.push_back({{"name", tool.name},
                         {"description", tool.description},
                         {"parameters", parameters_of(tool)},
                         {"needs_problem", tool.needs == Tool::Needs::kernel_and_problem}});
    }
    return {200, dump(OrderedJson{{"schema", 1}, {"tools", tools}})};
}

Performer giving_shared_problem(Performer perform) {
    return [perform = std::move(perform)](Task task, Progress& progress) {
        CheckOptions& check = task.request.check;
        if (task.shared_problem) check.files.give(check.problem_path, *task.shared_problem);
        return perform(task, progress);
    };
}

}  // namespace

Service::Service(Access access, TaskRules rules, const ServiceLimits& limits, JobStore store,
                 Performer perform, std::function<void()> wake)
    : access_(std::move(access)),
      rules_(std::move(rules)),
      limits_(limits),
      book_(limits.jobs, limits.early_jobs, std::move(store),
            giving_shared_problem(std::move(perform)), metrics_, std::move(wake)) {
    book_.resume(
        [this](const StoredRequest& request) { return read_tasks(request, rules_, SIZE_MAX); });
}

void Service::take(HttpTicket ticket, const ServedRequest& request) {
    try {
        access_.admit(request, /*needs_token=*/request.path != "/health");
        route(ticket, request);
    } catch (const HttpError& error) {
        answers_.push_back({ticket, error_reply(error)});
    } catch (const BadArguments& error) {
        answers_.push_back({ticket, error_reply({400, "bad_request", error.what()})});
    } catch (const DatabaseError& error) {
        const std::string message = fmt::format("The job store failed: {}.", error.what());
        answers_.push_back({ticket, error_reply({503, "store_failed", message})});
    } catch (const std::exception& error) {
        answers_.push_back({ticket, error_reply({500, "internal", error.what()})});
    }
}

void Service::hang_up(HttpTicket ticket) {
    const auto waiter = waiters_.extract(ticket);
    if (!waiter || !waiter.mapped().owns_them) return;
    const std::vector<JobBook::Handle>& jobs = waiter.mapped().jobs;
    // The last first, or each would start in the place of the one before.
    std::for_each(jobs.rbegin(), jobs.rend(), [this](const auto& job) { book_.cancel(job); });
}

std::vector<Service::Answer> Service::due_answers() {
    std::erase_if(waiters_, [this](const auto& entry) {
        const Waiter& waiter = entry.second;
        const bool has_ended = book_.has_ended(waiter.jobs);
        if (!has_ended && waiter.waited.elapsed_s() < waiter.patience_s) return false;
        answers_.push_back({entry.first, reply_to(waiter, has_ended)});
        return true;
    });
    for (const Answer& answer : answers_) metrics_.count_reply(answer.reply.status);
    return std::exchange(answers_, {});
}

bool Service::has_drained() const {
    const ServiceLoad now = load();
    return draining_ && now.queued + now.running == 0 && waiters_.empty() &&
           !book_.has_uncollected_result();
}

void Service::route(HttpTicket ticket, const ServedRequest& request) {
    const std::string& path = request.path;
    const auto show = [&](HttpReply reply) {
        require_method(request, {"GET", "HEAD"});
        answers_.push_back({ticket, std::move(reply)});
    };
    if (path == "/health") return show(health());
    if (path == "/metrics") {
        return show({200,
                     metrics_.text(load()),
                     {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}}});
    }
    if (path == "/v1/tools") return show(tool_listing());
    if (starts_jobs(path)) return start(ticket, request);
    if (const auto id = after_prefix(path, "/v1/jobs/")) return visit_job(ticket, request, *id);
    throw HttpError{404, "no_route",
                    shorten(path, 80) +
                        " is not one of /v1/verdicts, /v1/batches, /v1/tools, /v1/tools/NAME, "
                        "/v1/jobs/ID, /health and /metrics."};
}

void Service::start(HttpTicket ticket, const ServedRequest& request) {
    require_method(request, {"POST"});
    const std::optional<std::string> key = key_of(request);
    const bool is_batch = request.path == batch_route;
    Waiter waiter{{}, patience_of(request, until_it_ends), is_batch, /*owns_them=*/!key};
    const StoredRequest stored{key.value_or(fresh_request_id()), request.path, request.body};
    if (std::optional<JobBook::Earlier> earlier = book_.find_earlier(stored)) {
        if (!earlier->is_the_same)
            throw HttpError{422, "key_reused", "Another request has had this Idempotency-Key."};
        waiter.jobs = std::move(earlier->jobs);
    } else {
        std::vector<Task> tasks = read_tasks(stored, rules_, load().capacity);
        require_room_for(tasks.size());
        waiter.jobs = book_.add(stored, std::move(tasks), is_batch);
    }
    waiters_[ticket] = std::move(waiter);
}

void Service::visit_job(HttpTicket ticket, const ServedRequest& request, const std::string& id) {
    require_method(request, {"GET", "DELETE"});
    const double patience_s = patience_of(request, 0);
    const JobBook::Handle job = book_.find(id);
    if (!job) throw HttpError{404, "no_job", "There is no such job, or it has been forgotten."};
    if (request.method == "DELETE") book_.cancel(job);
    waiters_[ticket] = {{job}, patience_s};
}

void Service::require_room_for(size_t count) const {
    if (draining_)
        throw HttpError{503, "draining", "The service is shutting down.", {{"Retry-After", "5"}}};
    const ServiceLoad now = load();
    const size_t wanted = now.queued + now.running + count;
    if (wanted <= now.capacity) return;
    const double until_room_s = metrics_.mean_running_s() *
                                static_cast<double>(wanted - now.capacity) /
                                static_cast<double>(limits_.jobs);
    const double retry_after_s = std::clamp(std::ceil(until_room_s), 1.0, longest_retry_after_s);
    throw HttpError{429,
                    "queue_full",
                    fmt::format("{} of {} places are taken.", wanted - count, now.capacity),
                    {{"Retry-After", fmt::format("{:.0f}", retry_after_s)}}};
}

HttpReply Service::reply_to(const Waiter& waiter, bool has_ended) {
    std::vector<std::string> jobs;
    jobs.reserve(waiter.jobs.size());
    for (const JobBook::Handle& job : waiter.jobs) jobs.push_back(book_.hand_out(job));
    return {has_ended ? 200 : 202,
            waiter.is_batch ? fmt::format(R"({{"schema":1,"jobs":[{}]}})", fmt::join(jobs, ","))
                            : std::move(jobs.front())};
}

HttpReply Service::health() const {
    const ServiceLoad now = load();
    return {draining_ ? 503 : 200, dump(OrderedJson{{"schema", 1},
                                                    {"status", draining_ ? "draining" : "ok"},
                                                    {"version", WARPJUDGE_VERSION},
                                                    {"queued", now.queued},
                                                    {"running", now.running},
                                                    {"capacity", now.capacity}})};
}

ServiceLoad Service::load() const {
    ServiceLoad now = book_.load();
    now.capacity = limits_.jobs + limits_.queue;
    now.draining = draining_;
    return now;
}

}  // namespace warpjudge

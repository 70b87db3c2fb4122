#include "store/job_store.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/sha256.hpp"
#include "sandbox/view.hpp"
#include "verdict/codes.hpp"

namespace warpjudge {
namespace {

constexpr int64_t job_store_version = 1;

// A commit is in the system's hands when it returns, which is all that a killed process needs, and
// waits for no disk.
constexpr const char* job_store_settings = R"(
    PRAGMA auto_vacuum = FULL;
    PRAGMA journal_mode = WAL;
    PRAGMA journal_size_limit = 8388608;
    PRAGMA synchronous = NORMAL;
    PRAGMA foreign_keys = ON;
)";

// Triggers keep the totals, so that staying within the limits takes no scan.
constexpr const char* job_store_tables = R"(
    CREATE TABLE requests (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, digest TEXT NOT NULL,
        route TEXT NOT NULL, ended_at REAL, body TEXT);
    CREATE INDEX requests_by_end ON requests (ended_at);
    CREATE TABLE jobs (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE,
        request TEXT NOT NULL REFERENCES requests (id) ON DELETE CASCADE,
        kind TEXT NOT NULL, seed INTEGER, starts INTEGER NOT NULL DEFAULT 0,
        has_ended INTEGER NOT NULL DEFAULT 0, queued_s REAL NOT NULL DEFAULT 0,
        running_s REAL NOT NULL DEFAULT 0, result_bytes INTEGER NOT NULL DEFAULT 0, result TEXT);
    CREATE INDEX jobs_by_request ON jobs (request, has_ended);
    CREATE INDEX open_jobs_by_seed ON jobs (seed) WHERE has_ended = 0;
    CREATE TABLE seeds (group_hash TEXT PRIMARY KEY, seed INTEGER NOT NULL, used_at REAL NOT NULL);
    CREATE INDEX seeds_by_use ON seeds (used_at);
    CREATE INDEX seeds_by_value ON seeds (seed);

    CREATE TABLE totals (ended_jobs INTEGER, result_bytes INTEGER, seeds INTEGER);
    INSERT INTO totals VALUES (0, 0, 0);
    CREATE TRIGGER job_ended AFTER UPDATE OF has_ended ON jobs BEGIN
        UPDATE totals SET ended_jobs = ended_jobs + 1,
                          result_bytes = result_bytes + new.result_bytes;
    END;
    CREATE TRIGGER job_forgotten AFTER DELETE ON jobs BEGIN
        UPDATE totals SET ended_jobs = ended_jobs - 1,
                          result_bytes = result_bytes - old.result_bytes;
    END;
    CREATE TRIGGER seed_drawn AFTER INSERT ON seeds BEGIN UPDATE totals SET seeds = seeds + 1; END;
    CREATE TRIGGER seed_forgotten AFTER DELETE ON seeds BEGIN
        UPDATE totals SET seeds = seeds - 1;
    END;
)";

constexpr std::string_view select_jobs =
    "SELECT id, kind, seed, starts, has_ended, queued_s, running_s, result FROM jobs";

StoredJob job_in(const Database::Row& row) {
    return {row.text(0),
            row.text(1),
            row.is_null(2) ? std::nullopt : std::optional<uint64_t>(row.whole(2)),
            static_cast<size_t>(row.whole(3)),
            row.whole(4) != 0,
            row.real(5),
            row.real(6),
            row.is_null(7) ? std::nullopt : std::optional(row.text(7))};
}

[[noreturn]] void refuse_state_folder(const fs::path& folder, std::string_view cause) {
    refuse(fmt::format("Cannot keep jobs in {}: {}.", folder.string(), cause),
           "Name another folder with --state.");
}

/// It holds seeds and other people's kernels, so neither users nor candidates may read it.
std::string private_file_in(const fs::path& folder) {
    const fs::path file = fs::absolute(folder) / JobStore::file_name;
    try {
        const View& candidates = View::of_system();
        if (candidates.holds(fs::weakly_canonical(file)) && !candidates.holds("/"))
            refuse_state_folder(folder, "candidates may read that folder");
        if (fs::create_directories(folder)) hide_from_candidates(folder);
        // Closing it would drop this process's lock on it, so only a new one is opened here.
        if (!Fd(open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) &&
            errno != EEXIST)
            throw_errno("open");
        fs::permissions(file, fs::perms::group_all | fs::perms::others_all,
                        fs::perm_options::remove);
    } catch (const std::system_error& error) {
        refuse_state_folder(folder, error.code().message());
    }
    return file;
}

}  // namespace

std::string StoredRequest::digest() const {
    return sha256_hex(route + " " + sha256_hex(body));
}

JobStore::JobStore(const std::optional<fs::path>& folder, Retention retention, Clock uptime_s) try
    : retention_(retention),
      uptime_s_(std::move(uptime_s)),
      database_(folder ? private_file_in(*folder) : "") {
    prepare();
} catch (const DatabaseError& error) {
    if (!folder) throw;
    refuse_state_folder(*folder, error.is_locked ? "another service is using it"
                                                 : fmt::format("{}: {}", file_name, error.what()));
}

void JobStore::prepare() {
    // One service owns the file, so its log needs no shared memory.
    database_.run_script("PRAGMA locking_mode = EXCLUSIVE");
    const int64_t version = database_.run("PRAGMA user_version").at(0).whole(0);
    if (version > job_store_version)
        throw DatabaseError("a later release of warpjudge wrote it", false);
    // Or else the service would start, and then fail every request.
    if (database_.run("PRAGMA quick_check(1)").at(0).text(0) != "ok")
        throw DatabaseError("it is damaged", false);
    database_.run_script(job_store_settings);
    database_.transact([&] {
        if (version == 0) {
            database_.run_script(
                fmt::format("{} PRAGMA user_version = {}", job_store_tables, job_store_version));
        }
    });
    const auto latest = database_.run(
        "SELECT max(ifnull((SELECT max(ended_at) FROM requests), 0.0),"
        "           ifnull((SELECT max(used_at) FROM seeds), 0.0))");
    opened_at_s_ = latest.at(0).real(0) - uptime_s_();
}

uint64_t JobStore::seed_for(const std::string& group, uint64_t fresh_seed) {
    int64_t seed = 0;
    database_.transact([&] {
        const double now = now_s();
        database_.run(
            "DELETE FROM seeds WHERE used_at <= ? AND NOT EXISTS"
            " (SELECT 1 FROM jobs WHERE jobs.seed = seeds.seed AND has_ended = 0)",
            {now - retention_.group_lifetime_s});
        const std::string hash = sha256_hex(group);  // of a bounded size
        database_.run(
            "INSERT INTO seeds VALUES (?, ?, ?)"
            " ON CONFLICT (group_hash) DO UPDATE SET used_at = excluded.used_at",
            {hash, static_cast<int64_t>(fresh_seed), now});
        seed = database_.run("SELECT seed FROM seeds WHERE group_hash = ?", {hash}).at(0).whole(0);
        database_.run(
            "DELETE FROM seeds WHERE rowid IN (SELECT rowid FROM seeds ORDER BY used_at"
            " LIMIT (SELECT max(0, seeds - ?) FROM totals))",
            {static_cast<int64_t>(retention_.groups)});
    });
    return static_cast<uint64_t>(seed);
}

void JobStore::accept(const StoredRequest& request, const std::vector<StoredJob>& jobs) {
    if (jobs.empty()) return;  // It would never end.
    database_.transact([&] {
        database_.run("INSERT INTO requests (id, digest, route, body) VALUES (?, ?, ?, ?)",
                      {request.id, request.digest(), request.route, request.body});
        for (const StoredJob& job : jobs) {
            Database::Parameter seed = nullptr;
            if (job.seed) seed = static_cast<int64_t>(*job.seed);
            database_.run("INSERT INTO jobs (id, request, kind, seed) VALUES (?, ?, ?, ?)",
                          {job.id, request.id, job.kind, seed});
        }
    });
}

void JobStore::count_start(const std::string& job_id) {
    database_.run("UPDATE jobs SET starts = starts + 1 WHERE id = ?", {job_id});
}

void JobStore::end(const StoredJob& job) {
    Database::Parameter result = nullptr;
    if (job.result) result = std::string_view(*job.result);
    const auto result_bytes = static_cast<int64_t>(job.result ? job.result->size() : 0);
    database_.transact([&] {
        database_.run(
            "UPDATE jobs SET has_ended = 1, queued_s = ?, running_s = ?, result_bytes = ?,"
            " result = ? WHERE id = ? AND NOT has_ended",
            {job.queued_s, job.running_s, result_bytes, result, job.id});
        database_.run(
            "UPDATE requests SET ended_at = ?, body = NULL"
            " WHERE id = (SELECT request FROM jobs WHERE id = ?) AND NOT EXISTS"
            " (SELECT 1 FROM jobs WHERE request = requests.id AND has_ended = 0)",
            {now_s(), job.id});
        database_.run(
            "UPDATE seeds SET used_at = ? WHERE seed = (SELECT seed FROM jobs WHERE id = ?)",
            {now_s(), job.id});
        forget_old_requests();
    });
}

std::optional<StoredJob> JobStore::find_job(const std::string& job_id) {
    const auto rows = database_.run(fmt::format("{} WHERE id = ?", select_jobs), {job_id});
    return rows.empty() ? std::nullopt : std::optional(job_in(rows.front()));
}

std::optional<std::string> JobStore::digest_of(const std::string& request_id) {
    const auto rows = database_.run("SELECT digest FROM requests WHERE id = ?", {request_id});
    return rows.empty() ? std::nullopt : std::optional(rows.front().text(0));
}

std::vector<StoredJob> JobStore::jobs_of(const std::string& request_id) {
    std::vector<StoredJob> jobs;
    std::ranges::transform(
        database_.run(fmt::format("{} WHERE request = ? ORDER BY number", select_jobs),
                      {request_id}),
        std::back_inserter(jobs), job_in);
    return jobs;
}

void JobStore::visit_open_requests(const std::function<void(const StoredRequest&)>& visit) {
    for (const Database::Row& open :
         database_.run("SELECT id, route FROM requests WHERE ended_at IS NULL ORDER BY number")) {
        const auto body = database_.run("SELECT body FROM requests WHERE id = ?", {open.text(0)});
        visit({open.text(0), open.text(1), body.at(0).text(0)});
    }
}

void JobStore::forget_old_requests() {
    constexpr std::string_view forget_oldest_if_due =
        "DELETE FROM requests WHERE number ="
        " (SELECT number FROM requests WHERE ended_at NOT NULL ORDER BY ended_at LIMIT 1)"
        " AND (ended_at <= ? OR (SELECT ended_jobs > ? OR result_bytes > ? FROM totals))";
    do {
        database_.run(forget_oldest_if_due,
                      {now_s() - retention_.age_s, static_cast<int64_t>(retention_.jobs),
                       static_cast<int64_t>(retention_.result_bytes)});
    } while (database_.run("SELECT changes()").at(0).whole(0) > 0);
}

}  // namespace warpjudge

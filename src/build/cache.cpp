#include "build/cache.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "base/sha256.hpp"

namespace warpjudge {
namespace {

constexpr int entry_format = 3;
constexpr const char* manifest_name = "entry.json";
constexpr double default_limit_gb = 10;
// Removal goes on down to this share of the limit, so that the cache is seldom walked.
constexpr double share_after_removal = 0.8;
// A precompiled header is half a gigabyte, which would take longer to hash than to use.
constexpr size_t most_hashed_bytes = size_t{4} << 20;

/// Size and modification time: a build reads thousands of headers, too many to hash each time.
std::string stamp_of(const std::string& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) return "missing";
    return fmt::format("{} {}.{:09}", status.st_size, status.st_mtim.tv_sec,
                       status.st_mtim.tv_nsec);
}

std::string fingerprint_of(const fs::path& file) {
    const std::string start = read_file(file, most_hashed_bytes);
    return sha256_hex(start) + (start.size() < most_hashed_bytes ? "" : " " + stamp_of(file));
}

/// A user's file can change and keep its size and time, as when it comes out of an archive.
std::string contents_of(const std::string& path) {
    std::error_code absent;
    return fs::is_regular_file(path, absent) ? fingerprint_of(path) : "missing";
}

fs::path lock_path_of(const fs::path& folder) {
    return folder.string() + ".lock";
}

/// Unlike a plain lock, a turn is not kept by a process that is suspended.
Turn lock_entry(const fs::path& folder) {
    fs::create_directories(folder.parent_path());
    Turn turn(lock_path_of(folder), Turn::Kind::alone);
    turn.await();
    return turn;
}

/// Users of an entry hold its manifest with LOCK_SH, and whoever removes it with LOCK_EX.
Fd hold_manifest(const fs::path& folder, int how) {
    Fd manifest(open((folder / manifest_name).c_str(), O_RDWR | O_CLOEXEC));
    return manifest && flock(manifest.get(), how | LOCK_NB) == 0 ? std::move(manifest) : Fd();
}

bool is_current(const fs::path& folder, const Json& manifest) {
    if (manifest.at("format") != entry_format) return false;
    for (const auto& file : manifest.at("dependencies").items()) {
        if (file.value() != stamp_of(file.key())) return false;
    }
    for (const auto& file : manifest.at("users_files").items()) {
        if (file.value() != contents_of(file.key())) return false;
    }
    for (const auto& file : manifest.at("files").items()) {
        if (file.value() != fingerprint_of(folder / file.key())) return false;
    }
    return true;
}

uintmax_t bytes_in(const fs::path& folder) {
    uintmax_t total = 0;
    std::error_code gone;
    for (const auto& file : fs::directory_iterator(folder, gone)) {
        const uintmax_t bytes = file.file_size(gone);
        total += gone ? 0 : bytes;
    }
    return total;
}

/// Moving it to a scratch folder first means that no one finds half of it.
void remove_entry(const Cache& cache, const fs::path& folder) {
    const ScratchFolder bin(cache.folder / "scratch");
    std::error_code absent;
    fs::rename(folder, bin.path() / "removed", absent);
}

/// Returns the bytes that are left.
uintmax_t remove_least_used(const Cache& cache, uintmax_t wanted_bytes) {
    std::vector<std::tuple<fs::file_time_type, fs::path, uintmax_t>> entries;
    uintmax_t total = 0;
    for (const auto& entry : fs::directory_iterator(cache.folder / "builds")) {
        std::error_code no_manifest;  // then the time is the earliest there is
        if (!entry.is_directory(no_manifest)) continue;
        entries.emplace_back(fs::last_write_time(entry.path() / manifest_name, no_manifest),
                             entry.path(), bytes_in(entry));
        total += std::get<uintmax_t>(entries.back());
    }
    std::sort(entries.begin(), entries.end());
    for (const auto& [used_at, folder, bytes] : entries) {
        if (total <= wanted_bytes) break;
        const Fd unused = hold_manifest(folder, LOCK_EX);
        if (!unused && fs::exists(folder / manifest_name)) continue;
        remove_entry(cache, folder);
        total -= bytes;
    }
    return total;
}

/// Keeps a running total in a file. It may only err upwards, and each walk corrects it.
void make_room(const Cache& cache, uintmax_t bytes) {
    const fs::path tally = cache.folder / "builds.bytes";
    const FileLock lock = FileLock::acquire(lock_path_of(tally));
    const std::string text = fs::exists(tally) ? read_file(tally, 32) : "";
    uintmax_t total = 0;
    const bool known =
        std::from_chars(text.data(), text.data() + text.size(), total).ec == std::errc();
    if (!known || total + bytes > cache.limit_bytes) {
        const auto wanted =
            static_cast<uintmax_t>(share_after_removal * static_cast<double>(cache.limit_bytes));
        total = remove_least_used(cache, wanted - std::min(wanted, bytes));
    }
    write_file(tally, std::to_string(total + bytes));
}

}  // namespace

Cache Cache::of_user() {
    double limit_gb = default_limit_gb;
    if (const auto text = environment_variable("WARPJUDGE_CACHE_GB")) {
        char* end = nullptr;
        limit_gb = std::strtod(text->c_str(), &end);
        if (*end != '\0' || !(limit_gb > 0 && limit_gb < 1e9)) {
            throw std::runtime_error("WARPJUDGE_CACHE_GB must be a positive number, not " + *text);
        }
    }
    return {cache_folder(), static_cast<uintmax_t>(limit_gb * 1e9)};
}

void Stored::discard() const {
    std::error_code already_gone;
    fs::remove(folder / manifest_name, already_gone);
}

CacheEntry::CacheEntry(Cache cache, std::string recipe)
    : cache_(std::move(cache)),
      recipe_(std::move(recipe)),
      folder_(cache_.folder / "builds" / sha256_hex(recipe_)),
      lock_(lock_entry(folder_)) {}

// Two may then hold the lock at once, one of them on the removed file. That can cost a second
// build, and does no harm, as publishing is safe without the lock.
CacheEntry::~CacheEntry() {
    std::error_code already_gone;
    fs::remove(lock_path_of(folder_), already_gone);
}

std::optional<Stored> CacheEntry::find() const {
    try {
        auto lease = std::make_shared<const Fd>(hold_manifest(folder_, LOCK_SH));
        if (!*lease) return std::nullopt;
        const Json manifest = Json::parse(read_file(folder_ / manifest_name));
        if (!is_current(folder_, manifest)) return std::nullopt;
        futimens(lease->get(), nullptr);  // the time of its last use
        return Stored{folder_, manifest.at("details"), std::move(lease)};
    } catch (const std::exception&) {
        return std::nullopt;  // damaged
    }
}

Json CacheEntry::manifest_for(const Products& products, const fs::path& draft) const {
    Json manifest{{"format", entry_format},        {"recipe", recipe_},
                  {"files", Json::object()},       {"dependencies", Json::object()},
                  {"users_files", Json::object()}, {"details", products.details}};
    for (const fs::path& file : products.files) {
        // Checked here, where no compiler can swap it for a link or a FIFO any more.
        const fs::path moved = draft / file.filename();
        if (!fs::is_regular_file(fs::symlink_status(moved)))
            throw std::runtime_error("a build's " + file.filename().string() + " is not a file");
        manifest["files"][file.filename()] = fingerprint_of(moved);
    }
    for (const std::string& file : products.users_files)
        manifest["users_files"][file] = contents_of(file);
    for (const std::string& file : products.dependencies) {
        // A file saved during the build may have been read before that.
        std::error_code missing;
        const auto saved_at = fs::last_write_time(file, missing);
        const bool raced = saved_at > locked_at_ && saved_at <= fs::file_time_type::clock::now();
        manifest["dependencies"][file] = raced ? "changed during the build" : stamp_of(file);
    }
    return manifest;
}

Stored CacheEntry::publish(const Products& products) const {
    const ScratchFolder scratch(cache_.folder / "scratch");
    const fs::path draft = scratch.path() / "entry";
    fs::create_directory(draft);
    for (const fs::path& file : products.files) fs::rename(file, draft / file.filename());
    write_file(draft / manifest_name, dump(manifest_for(products, draft), 1));
    auto lease = std::make_shared<const Fd>(hold_manifest(draft, LOCK_SH));

    make_room(cache_, bytes_in(draft));
    if (auto rival = find()) return std::move(*rival);
    remove_entry(cache_, folder_);
    fs::rename(draft, folder_);
    return {folder_, products.details, std::move(lease)};
}

}  // namespace warpjudge

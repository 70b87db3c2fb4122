#include "build/cache.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include "base/json.hpp"
#include "base/sha256.hpp"

namespace warpjudge {
namespace {

constexpr int entry_format = 1;
constexpr const char* library_name = "library.so";
constexpr const char* manifest_name = "entry.json";

/// Size and modification time: a build reads thousands of headers, too many to hash each time.
std::string stamp_of(const std::string& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) return "missing";
    return fmt::format("{} {}.{:09}", status.st_size, status.st_mtim.tv_sec,
                       status.st_mtim.tv_nsec);
}

fs::path with_suffix(const fs::path& path, const char* suffix) {
    return path.string() + suffix;
}

FileLock lock_entry(const fs::path& folder) {
    fs::create_directories(folder.parent_path());
    return FileLock::acquire(with_suffix(folder, ".lock"));
}

bool is_current(const fs::path& folder) {
    const Json manifest = Json::parse(read_file(folder / manifest_name));
    if (manifest.at("format") != entry_format) return false;
    for (const auto& file : manifest.at("dependencies").items()) {
        if (file.value() != stamp_of(file.key())) return false;
    }
    return manifest.at("library_sha256") == sha256_hex(read_file(folder / library_name));
}

}  // namespace

CacheEntry::CacheEntry(const fs::path& cache, std::string recipe)
    : recipe_(std::move(recipe)),
      folder_(cache / "builds" / sha256_hex(recipe_)),
      lock_(lock_entry(folder_)) {}

std::optional<fs::path> CacheEntry::find() const {
    try {
        return is_current(folder_) ? std::optional(folder_ / library_name) : std::nullopt;
    } catch (const std::exception&) {
        return std::nullopt;  // absent or damaged
    }
}

fs::path CacheEntry::publish(const fs::path& library,
                             const std::vector<std::string>& dependencies) const {
    const std::string contents = read_file(library);
    Json manifest{{"format", entry_format},
                  {"recipe", recipe_},
                  {"library_sha256", sha256_hex(contents)},
                  {"dependencies", Json::object()}};
    for (const std::string& file : dependencies) {
        // A file saved during the build may have been read before that.
        std::error_code missing;
        const auto saved_at = fs::last_write_time(file, missing);
        const bool raced = saved_at > locked_at_ && saved_at <= fs::file_time_type::clock::now();
        manifest["dependencies"][file] = raced ? "changed during the build" : stamp_of(file);
    }

    const fs::path draft = with_suffix(folder_, ".draft");
    fs::create_directories(draft);
    write_file(draft / library_name, contents);
    write_file(draft / manifest_name, dump(manifest, 1));
    fs::remove_all(folder_);
    fs::rename(draft, folder_);
    return folder_ / library_name;
}

}  // namespace warpjudge

#include "report/site.hpp"

namespace warpjudge {
namespace {

constexpr size_t signature_bytes = 32;

bool starts_like(const fs::path& file, std::string_view example) {
    return read_left_file(file, signature_bytes) == example.substr(0, signature_bytes);
}

FileLock lock_workshop(const fs::path& workshop) {
    fs::create_directories(workshop);
    return FileLock::acquire(workshop / "lock");
}

}  // namespace

Site::Site(fs::path folder)
    : folder_(std::move(folder)),
      workshop_(folder_ / ".warpjudge-report"),
      writing_(lock_workshop(workshop_)) {}

void Site::require_free(const fs::path& name, std::string_view example) const {
    const fs::path file = folder_ / name;
    if (!fs::exists(fs::symlink_status(file)) || starts_like(file, example)) return;
    throw std::system_error(std::make_error_code(std::errc::file_exists),
                            file.string() + " is not from a report, and was left alone");
}

void Site::put(const fs::path& name, std::string_view contents) const {
    const fs::path file = folder_ / name;
    // Most pages of a growing run stay as they were, and reading is cheaper than replacing.
    if (read_left_file(file, contents.size() + 1) == contents) return;
    require_free(name, contents);
    fs::create_directories(file.parent_path());
    // Unlike publish_file this waits for no disk, which for a large run would take minutes.
    const fs::path draft = workshop_ / name.filename();
    try {
        replace_file(draft, contents);
        fs::rename(draft, file);
    } catch (const std::system_error& error) {
        std::error_code ignored;
        fs::remove(draft, ignored);
        throw std::system_error(error.code(), "write " + file.string());
    }
}

void Site::remove_stale(const fs::path& subfolder, std::string_view example,
                        const std::function<bool(const fs::path&)>& is_stale) const {
    if (!fs::is_directory(folder_ / subfolder)) return;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_ / subfolder)) {
        if (is_stale(subfolder / entry.path().filename()) && starts_like(entry, example))
            fs::remove(entry);
    }
}

}  // namespace warpjudge

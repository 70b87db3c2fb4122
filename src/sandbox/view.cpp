#include "sandbox/view.hpp"

#include <fcntl.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <deque>

#include "base/text.hpp"
#include "sandbox/settings.hpp"

namespace warpjudge {
namespace {

// The search is part of every verdict, and this many take about 2 ms. It goes level by level, and
// secrets lie near the top.
constexpr size_t most_searched_entries = 2000;

constexpr const char* private_mark = ".warpjudge-private";

bool lies_in(std::string_view path, std::string_view folder) {
    return path.starts_with(folder) &&
           (path.size() == folder.size() || folder == "/" || path[folder.size()] == '/');
}

/// Empty if there is no such file.
std::string real_path_of(const fs::path& path) {
    std::error_code absent;
    return fs::canonical(path, absent);
}

std::vector<fs::directory_entry> entries_of(const fs::path& folder) {
    std::error_code unreadable;
    return {fs::directory_iterator(folder, unreadable), fs::directory_iterator()};
}

bool looks_secret(std::string_view name) {
    const auto starts = [&](std::string_view prefix) { return name.starts_with(prefix); };
    const auto ends = [&](std::string_view suffix) { return name.ends_with(suffix); };
    using Words = std::initializer_list<std::string_view>;
    // A run's folder is private, unless it is the very one that the problem lies in.
    if (starts(".") || starts("episode.jsonl") || name == "sweep.json") return true;
    if (std::ranges::any_of(Words{".py", ".h", ".hpp", ".cpp", ".cu", ".cuh"}, ends)) return false;
    return std::ranges::any_of(Words{".env", ".pem", ".key", ".p12", ".pfx", ".kdbx"}, ends) ||
           std::ranges::any_of(Words{"id_rsa", "id_ecdsa", "id_ed25519", "credentials", "secret",
                                     "api_key", "apikey", "token."},
                               starts) ||
           name == "token" || (starts("warpjudge-") && ends(".lock"));
}

bool is_private(const fs::path& folder) {
    std::error_code unreadable;
    return fs::exists(folder / private_mark, unreadable);
}

/// Whether it is, or holds, a folder in which everything else of the user's is kept too.
bool is_common_ground(const std::string& folder) {
    static const std::vector<std::string> grounds = [] {
        const passwd* user = getpwuid(geteuid());
        const fs::path home = environment_variable("HOME").value_or("/");
        return std::vector{real_path_of(home),
                           real_path_of(home / ".local"),
                           real_path_of(user != nullptr ? user->pw_dir : "/"),
                           real_path_of("/tmp"),
                           real_path_of("/var/tmp"),
                           real_path_of("/dev/shm")};
    }();
    return std::ranges::any_of(grounds, [&](const auto& place) { return lies_in(place, folder); });
}

/// Finds the fewest paths that cover a folder but for its secrets.
class SecretSearch {
  public:
    explicit SecretSearch(const std::string& root) : root_(root) {
        for (waiting_ = {root}; !waiting_.empty(); waiting_.pop_front()) {
            const std::string& folder = waiting_.front();
            if (entries_seen_ < most_searched_entries || lies_in(cache_, folder)) search(folder);
        }
    }

    void collect(std::vector<std::string>& paths) const {
        if (!divided_.contains(root_)) paths.push_back(root_);
        for (const std::string& folder : divided_) {
            std::ranges::copy_if(harmless_.at(folder), std::back_inserter(paths),
                                 [&](const auto& entry) { return !divided_.contains(entry); });
        }
    }

  private:
    void search(const std::string& folder) {
        const bool files_only = is_common_ground(folder);
        bool withholds = files_only;
        std::vector<std::string>& harmless = harmless_[folder];
        for (const fs::directory_entry& entry : entries_of(folder)) {
            ++entries_seen_;
            std::error_code gone;
            if (entry.is_symlink(gone)) continue;  // what counts is where it leads
            const std::string& path = entry.path().native();
            const bool is_folder = entry.is_directory(gone);
            if (path == cache_ ||
                (is_folder ? files_only || is_private(path) : !entry.is_regular_file(gone)) ||
                looks_secret(std::string_view(path).substr(path.rfind('/') + 1))) {
                withholds = true;
                continue;
            }
            harmless.push_back(path);
            if (is_folder) waiting_.push_back(path);
        }
        if (!withholds) return;
        fs::path above = folder;
        while (divided_.insert(above).second && above != root_) above = above.parent_path();
    }

    std::string root_;
    std::string cache_ = real_path_of(cache_folder());
    std::deque<std::string> waiting_;
    size_t entries_seen_ = 0;
    std::map<std::string, std::vector<std::string>> harmless_;  ///< each folder's entries
    std::set<std::string> divided_;                             ///< folders with a secret below
};

void add_system_folders(View& view) {
    for (const auto& entry : entries_of("/usr")) {
        if (entry.path() != "/usr/src") view.add_installed(entry);  // containers keep apps there
    }
    for (const char* folder : {"/bin", "/sbin", "/lib", "/lib64", "/sys", "/nix/store"})
        view.add_installed(folder);
    // Not all of /etc, which holds keys, and passwords that root could read.
    const std::vector<std::string> wanted = split(
        "ld.so alternatives passwd group nsswitch.conf hosts localtime timezone locale os-release "
        "lsb-release debian_version mime.types python clang ccache.conf nvidia fonts",
        ' ');
    for (const auto& entry : entries_of("/etc")) {
        const std::string name = entry.path().filename();
        if (std::ranges::any_of(wanted, [&](const auto& start) { return name.starts_with(start); }))
            view.add(entry);
    }
    for (const char* path : {"/etc/ssl/openssl.cnf", "/etc/ssl/certs"}) view.add(path);
    for (const auto& entry : entries_of("/etc/ld.so.conf.d")) {
        for (const std::string& line : split(view.read(entry, 65536).value_or(""), '\n')) {
            if (line.starts_with('/')) view.add_installed(trim(line));
        }
    }
}

void add_toolchain(View& view) {
    for (const char* name : {"CUDA_HOME", "CUDA_PATH", "CUDNN_HOME", "CONDA_PREFIX", "PYENV_ROOT"})
        view.add_installed(environment_variable(name).value_or(""));
    view.add_installed("/usr/local/cuda");  // it may be a link
    std::string programs = "c++ g++ gcc clang++ nvcc ld as ninja";
    for (const char* name : {"CC", "CXX", "PYTORCH_NVCC", "NVCC_CCBIN"})
        programs += " " + environment_variable(name).value_or("");
    for (const std::string& name : split(programs, ' ')) {
        const fs::path program = real_path_of(find_program(name).value_or(""));
        view.add(program);
        if (program.parent_path().filename() != "bin") continue;
        // A compiler's other parts lie beside its `bin`.
        const fs::path prefix = program.parent_path().parent_path();
        if (prefix == "/usr") continue;
        for (const char* part : {"bin", "lib", "lib64", "libexec", "include"})
            view.add_installed(prefix / part);
        if (!is_common_ground(prefix)) view.add_without_secrets(prefix);
    }
    for (const char* name : {"PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "C_INCLUDE_PATH",
                             "CPLUS_INCLUDE_PATH", "COMPILER_PATH"}) {
        for (const std::string& folder : split(environment_variable(name).value_or(""), ':'))
            view.add_without_secrets(folder);
    }
}

}  // namespace

void hide_from_candidates(const fs::path& folder) {
    if (!is_private(folder)) write_file(folder / private_mark, "");
}

const View& View::of_system() {
    static const View system = [] {
        const SandboxSettings& settings = sandbox_settings();
        View view;
        if (!settings.enabled) view.add("/");
        for (const std::string& path : settings.readable) view.add(path);
        for (const std::string& path : settings.writable) view.add(path);
        add_system_folders(view);
        add_toolchain(view);
        return view;
    }();
    return system;
}

void View::add(const fs::path& path) {
    std::string real = real_path_of(path);
    if (!real.empty() && !holds(real)) paths_.push_back(std::move(real));
}

void View::add_installed(const fs::path& folder) {
    const std::string real = real_path_of(folder);
    if (real.empty()) return;
    if (is_common_ground(real) || lies_in(real_path_of(cache_folder()), real))
        return add_without_secrets(real);
    add(real);
}

void View::add_without_secrets(const fs::path& folder) {
    const std::string real = real_path_of(folder);
    if (real.empty() || holds(real) || std::ranges::count(searched_, real) > 0) return;
    if (real == "/etc" || lies_in(real, "/proc")) return;  // a pipe's path leads to /proc
    searched_.push_back(real);
    SecretSearch(real).collect(paths_);
}

void View::add_project(const fs::path& folder) {
    for (fs::path above = real_path_of(folder); !above.empty() && !is_common_ground(above);
         above = above.parent_path()) {
        if (std::error_code unreadable; !fs::exists(above / ".git", unreadable)) continue;
        add_without_secrets(above);
        break;
    }
    add_without_secrets(folder);  // it may be hidden within the checkout
}

std::optional<std::string> View::read(const fs::path& path, size_t limit_bytes) const {
    // Judged once it is open, as a link on the way could be changed in between.
    const Fd file(open(path.c_str(), O_PATH | O_CLOEXEC));
    const fs::path opened = "/proc/self/fd/" + std::to_string(file.get());
    std::error_code error;
    if (!file || !fs::is_regular_file(opened, error) || !holds(fs::read_symlink(opened, error)) ||
        access(opened.c_str(), R_OK) != 0) {
        return std::nullopt;
    }
    return read_file(opened, limit_bytes);
}

bool View::holds(const fs::path& real_path) const {
    return std::ranges::any_of(
        paths_, [&](const std::string& path) { return lies_in(real_path.native(), path); });
}

}  // namespace warpjudge

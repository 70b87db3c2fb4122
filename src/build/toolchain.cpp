#include "build/toolchain.hpp"

#include <mutex>

#include "base/text.hpp"
#include "sandbox/process.hpp"

namespace warpjudge {
namespace {

constexpr double version_patience_s = 30;

std::optional<std::string> ask_version(std::vector<std::string> command) {
    command.emplace_back("--version");
    // Confined, as a candidate may have named the program through CXX.
    const ScratchFolder scratch(cache_folder() / "scratch");
    Process process = spawn_confined(command, {}, scratch.path(), View::of_system());
    process.await_exit(version_patience_s);
    const std::vector<std::string> lines = split(process.output_tail(), '\n');
    if (!process.succeeded() || lines.empty()) return std::nullopt;
    for (const std::string& line : lines) {
        if (line.starts_with("Cuda compilation tools")) return trim(line);
    }
    return trim(lines.front());
}

std::optional<Compiler> identify(std::vector<std::string> command) {
    const auto path = command.empty() ? std::nullopt : find_program(command.front());
    if (!path) return std::nullopt;
    command.front() = *path;

    // Asking takes longer than finding a build in the cache, so each file is asked once.
    static std::mutex mutex;
    static std::map<std::pair<std::vector<std::string>, fs::file_time_type>, std::string> versions;
    const std::lock_guard lock(mutex);
    const std::pair key(command, fs::last_write_time(*path));
    if (!versions.contains(key)) {
        const auto version = ask_version(command);
        if (!version) return std::nullopt;
        versions[key] = *version;
    }
    return Compiler{*path, versions[key]};
}

}  // namespace

std::optional<Compiler> find_compiler(const std::string& name) {
    return identify({name});
}

std::optional<Compiler> find_host_compiler() {
    return identify(split(environment_variable("CXX").value_or("c++"), ' '));
}

std::optional<Compiler> find_nvcc() {
    return identify({cuda_program("nvcc")});
}

fs::path cuda_program(const std::string& name) {
    auto home = environment_variable("CUDA_HOME");
    if (!home) home = environment_variable("CUDA_PATH");
    if (const auto nvcc = home ? std::nullopt : find_program("nvcc"))
        return nvcc->parent_path() / name;
    return home.value_or("/usr/local/cuda") + "/bin/" + name;
}

std::optional<std::string> fast_linker_flag() {
    for (const std::string linker : {"lld", "gold"}) {
        if (find_program("ld." + linker)) return "-fuse-ld=" + linker;
    }
    return std::nullopt;
}

}  // namespace warpjudge

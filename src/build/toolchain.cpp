#include "build/toolchain.hpp"

#include "base/text.hpp"
#include "sandbox/process.hpp"

namespace warpjudge {
namespace {

constexpr double version_patience_s = 30;

/// Takes as the version the first line of `--version` that holds `marker`.
std::optional<Compiler> identify(std::vector<std::string> command, std::string_view marker) {
    const auto path = command.empty() ? std::nullopt : find_program(command.front());
    if (!path) return std::nullopt;
    command.front() = *path;
    command.emplace_back("--version");
    Process process = spawn(command);
    process.await_exit(version_patience_s);
    const auto& status = process.exit_status();
    if (!status || status->code != 0 || status->signal != 0) return std::nullopt;
    for (const std::string& line : split(process.output_tail(), '\n')) {
        if (contains(line, marker)) return Compiler{*path, trim(line)};
    }
    return std::nullopt;
}

}  // namespace

std::optional<Compiler> find_host_compiler() {
    return identify(split(environment_variable("CXX").value_or("c++"), ' '), "");
}

std::optional<Compiler> find_nvcc() {
    auto home = environment_variable("CUDA_HOME");
    if (!home) home = environment_variable("CUDA_PATH");
    if (!home && find_program("nvcc")) return identify({"nvcc"}, "release");
    return identify({home.value_or("/usr/local/cuda") + "/bin/nvcc"}, "release");
}

}  // namespace warpjudge

#include "worker/pool.hpp"

#include <fmt/format.h>

namespace warpjudge {
namespace {

// Importing torch from a cold network file system can take minutes.
constexpr double import_patience_s = 600;

// The empty entry that -c adds would let files in the working folder shadow real modules.
constexpr const char* zygote_program =
    "import sys; sys.path[:] = filter(None, sys.path); "
    "from warpjudge._worker.zygote import main; main()";

fs::path find_python() {
    // The `warpjudge` command sets this to the interpreter that it is installed for.
    const std::string name = environment_variable("WARPJUDGE_PYTHON").value_or("python3");
    const auto path = find_program(name);
    if (!path) throw std::runtime_error("cannot find Python: there is no " + name);
    return fs::absolute(*path);
}

Worker start_zygote() {
    const fs::path python = find_python();
    const Variables variables{
        // ninja lies beside Python, also in an environment that is not activated.
        {"PATH", fmt::format("{}:{}", environment_variable("PATH").value_or("/usr/bin:/bin"),
                             python.parent_path().string())},
        {"HF_HUB_OFFLINE", "1"},
        {"PYTHONUNBUFFERED", "1"},
    };
    FdPair channel = make_socket_pair();
    Process process = spawn({python, "-c", zygote_program}, variables, channel.far);
    return {Role::zygote, std::move(process), std::move(channel.near)};
}

}  // namespace

Pool::Pool() : zygote_(start_zygote()) {}

const Software& Pool::software() {
    Budget budget{import_patience_s};
    if (!software_) software_ = zygote_.ask(DescribeSoftware{}, budget);
    return *software_;
}

Worker Pool::fork(Role role, const std::optional<std::string>& visible_gpu, Variables variables) {
    FdPair channel = make_socket_pair();
    FdPair lifeline = make_socket_pair();
    FdPair output = make_output_pipe();
    variables["CUDA_VISIBLE_DEVICES"] = visible_gpu.value_or("");
    Message message = encode(Fork::op, Fork{role, visible_gpu.has_value(), std::move(variables)});
    for (FdPair* pair : {&channel, &lifeline, &output}) {
        message.fds.push_back(std::make_shared<Fd>(std::move(pair->far)));
    }
    zygote_.tell(message);
    return {role, Process(std::move(lifeline.near), std::move(output.near)),
            std::move(channel.near)};
}

}  // namespace warpjudge

#include "capture/model_process.hpp"

#include "base/text.hpp"
#include "sandbox/python.hpp"
#include "verdict/codes.hpp"

namespace warpjudge {
namespace {

// The empty entry that -c adds would let files in the working folder shadow real modules.
constexpr const char* capture_program =
    "import sys; sys.path[:] = filter(None, sys.path); "
    "from warpjudge._capture.server import main; main()";

Variables variables_showing(const std::optional<Gpu>& gpu) {
    Variables variables = own_variables();
    variables["CUDA_VISIBLE_DEVICES"] = gpu ? gpu->visible_as : "";
    return variables;
}

}  // namespace

ModelProcess::ModelProcess(const std::optional<Gpu>& gpu, FdPair sockets)
    : process_(spawn({find_python(), "-c", capture_program}, variables_showing(gpu), sockets.far)),
      channel_(std::move(sockets.near)) {}

Json ModelProcess::ask(const std::string& op, Json body) {
    constexpr double round_s = 60;
    const bool was_sent = channel_.send({op, std::move(body), {}});
    std::optional<Message> answer;
    while (!answer && !process_.exit_status()) {
        process_.watch(round_s, was_sent && !channel_.closed() ? channel_.fd() : -1);
        answer = channel_.try_receive();
    }
    if (!answer) {
        const std::string said = trim(process_.output_tail());
        throw ModelFailure("Python " + process_.exit_status().value().describe() +
                           (said.empty() ? "" : ", after it printed:\n" + said));
    }
    if (answer->op == "reply") return answer->body;
    const auto cause = answer->body.get<std::string>();
    if (answer->op == "refusal") refuse(cause + ".", "See `warpjudge capture --help`.");
    throw ModelFailure(cause);
}

}  // namespace warpjudge

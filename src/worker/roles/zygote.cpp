// The zygote, and the first steps of each worker that it forks.

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <unistd.h>

#include <csignal>

#include "language/language.hpp"
#include "sandbox/keeper.hpp"
#include "sandbox/process.hpp"
#include "worker/device/fault.hpp"
#include "worker/python/python.hpp"
#include "worker/roles/roles.hpp"
#include "worker/roles/server.hpp"

namespace warpjudge {
namespace {

python::Object zygote_module() {
    return python::import("warpjudge._worker.zygote");
}

/// Makes malloc keep freed memory, as PyTorch's GPU allocator does. Otherwise a CPU call's time
/// depends on whether its output happens to land on new pages, which differs between processes.
void keep_freed_memory() {
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
}

void route_builds_to_supervisor(Channel& channel) {
    const python::Object request_build =
        python::make_function([&channel](const python::Object& arguments) {
            const auto request = arguments.items().at(0).as<RequestBuild>();
            std::optional<Message> reply;
            if (channel.send(encode(RequestBuild::op, request))) reply = channel.receive();
            return python::to_object(decode<BuiltLibrary>(reply.value()));
        });
    python::import("warpjudge._worker.extensions").attr("redirect_load_inline")(request_build);
}

void route_quiet_to_supervisor(Channel& channel) {
    const python::Object request_quiet =
        python::make_function([&channel](const python::Object& arguments) {
            const RequestQuiet request{arguments.items().at(0).as<bool>()};
            if (channel.send(encode(RequestQuiet::op, request))) channel.receive();
            return python::to_object(nullptr);
        });
    python::import("warpjudge._worker.autotuning").attr("ask_for_quiet_with")(request_quiet);
}

void serve(const Fork& request, Channel& channel) {
    const bool shared_memory = !request.confinement || request.confinement->layers.mount_namespace;
    zygote_module().attr("become_worker")(request.variables, request.on_gpu, shared_memory);
    if (request.role == Role::builder) return serve_as_builder(channel);
    const std::unique_ptr<Device> device = open_device(request.on_gpu);
    route_builds_to_supervisor(channel);
    if (request.on_gpu) route_quiet_to_supervisor(channel);
    if (request.role == Role::oracle) return serve_as_oracle(channel, *device);
    if (!request.on_gpu) keep_freed_memory();
    serve_as_contestant(channel, *device);
}

/// In a process that a user's code has forked. If it returned to the worker's loop with the
/// channel, the supervisor would get every answer twice.
void cut_off_channel() {
    const Fd nowhere(open("/dev/null", O_RDONLY));
    dup2(nowhere.get(), channel_descriptor);
}

[[noreturn]] void become_worker(const Fork& request, int channel_fd, int output_fd) {
    arrange_descriptors(output_fd, channel_fd);
    Channel channel{Fd(channel_descriptor)};
    try {
        if (request.confinement) isolate(*request.confinement);  // before a thread can start
        PyOS_AfterFork_Child();
        pthread_atfork(nullptr, nullptr, cut_off_channel);
        serve(request, channel);
    } catch (...) {
        // It could not start. That is the answer to whatever it is asked first.
        const Message failure = encode(Failure::op, current_failure());
        if (channel.receive() && channel.send(failure)) channel.receive();
    }
    _exit(0);
}

void fork_worker(const Message& message) {
    const auto request = decode<Fork>(message);
    Fd lifeline(dup(message.fds.at(1)->get()));
    move_to(request.cores);  // here, so that the keeper and the work of forking keep to them too
    PyOS_BeforeFork();
    if (fork_kept(std::move(lifeline), request.confinement ? &*request.confinement : nullptr) ==
        0) {
        become_worker(request, message.fds.at(0)->get(), message.fds.at(2)->get());
    }
    PyOS_AfterFork_Parent();
}

Message answer_as_zygote(const Message& message) {
    if (message.op == Fork::op) {
        fork_worker(message);
        return encode(reply_op, Done{});
    }
    if (message.op == FindPythonFolders::op)
        return encode(
            reply_op,
            zygote_module().attr("python_folders")(language_modules()).as<PythonFolders>());
    return encode(reply_op,
                  zygote_module().attr("describe_software")(language_modules()).as<Software>());
}

}  // namespace

std::unique_ptr<Device> open_device(bool on_gpu) {
    if (!on_gpu) return open_cpu();
#ifdef WARPJUDGE_CUDA
    return open_gpu();
#else
    throw FaultError(Fault::internal, "this warpjudge was built without CUDA");
#endif
}

void serve_as_zygote(Channel& channel) {
    std::signal(SIGCHLD, SIG_IGN);  // keepers report to the supervisor, so none is waited for here
    while (const std::optional<Message> message = channel.receive()) {
        if (!channel.send(answer_as_zygote(*message))) return;
    }
}

}  // namespace warpjudge

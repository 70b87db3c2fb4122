#include "pool/worker.hpp"

#include "base/text.hpp"
#include "log/log.hpp"
#include "log/timeline.hpp"

namespace warpjudge {
namespace {

constexpr double seal_patience_s = 60;
// A worker's deadline stands still while they are answered.
constexpr size_t most_requests_in_a_question = 10000;

std::string_view name_of(Role role) {
    constexpr std::array names{"zygote", "oracle", "candidate", "reference", "builder"};
    return names.at(static_cast<size_t>(role));
}

}  // namespace

WorkerError::WorkerError(Role role, Failure failure, std::string output_tail, bool was_sealed)
    : std::runtime_error(failure.message),
      role(role),
      failure(std::move(failure)),
      output_tail(std::move(output_tail)),
      was_sealed(was_sealed) {}

void Worker::seal(View view) {
    if (view_) return;
    View with_own = view;
    with_own.add(sandbox_.scratch);
    with_own.add(sandbox_.shelf);
    Budget budget{seal_patience_s};
    if (sandbox_.confinement) ask(Seal{*sandbox_.confinement, with_own.paths()}, budget);
    view_ = std::move(view);
}

Message Worker::exchange(const Message& question, Budget& budget) {
    const bool is_starting = question.op == AwaitReady::op;
    if (sandbox_.confinement && !view_ && !is_starting && question.op != Seal::op)
        throw std::logic_error("a worker was given work before it was sealed");
    write_log("ask the {}: {}", name_of(role_), question.op);
    const Span asking(is_starting ? Track::workers : Track::verdicts,
                      fmt::format("{}: {}", name_of(role_), question.op));
    connection_->send(question);
    for (size_t requests = 0; requests < most_requests_in_a_question; ++requests) {
        Message message = await_message(budget);
        if (message.op == reply_op) return message;
        if (message.op == Failure::op) fail(decode<Failure>(message));
        // Otherwise another of its threads could work while the budget stands still.
        connection_->freeze();
        if (message.op == RequestBuild::op && handlers_.build) {
            connection_->send(encode(reply_op, build_for_it(decode<RequestBuild>(message))));
        } else if (message.op == RequestQuiet::op && handlers_.quiet) {
            handlers_.quiet(decode<RequestQuiet>(message));
            connection_->send(encode(reply_op, Done{}));
        } else {
            throw ProtocolError("an unexpected message");
        }
    }
    throw ProtocolError("too many requests within one call");
}

Message Worker::await_message(Budget& budget) {
    if (auto message = connection_->receive(budget, handlers_.long_wait_s)) return *message;
    handlers_.on_long_wait();
    return connection_->receive(budget, std::numeric_limits<double>::infinity()).value();
}

BuiltLibrary Worker::build_for_it(RequestBuild request) {
    request.view = view_.value();
    request.scratch = sandbox_.scratch.parent_path();  // with the shelf
    BuiltLibrary library = handlers_.build(request);
    if (!library.path || !sandbox_.confinement) return library;
    // It cannot read the cache, which holds other candidates' sources.
    const fs::path cached = *library.path;
    const fs::path shelved = sandbox_.shelf / cached.parent_path().filename() / cached.filename();
    if (fs::create_directory(shelved.parent_path())) {
        std::error_code no_links;
        fs::create_hard_link(cached, shelved, no_links);
        if (no_links) fs::copy_file(cached, shelved);
    }
    library.path = shelved;
    return library;
}

void Worker::fail(const Failure& failure) const {
    write_log("the {} failed: {}", name_of(role_), first_line_of(failure.message, 200));
    throw WorkerError(role_, failure, connection_->output_tail(), is_sealed());
}

}  // namespace warpjudge

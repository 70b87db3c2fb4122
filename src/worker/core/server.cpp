#include "worker/core/server.hpp"

#include "worker/core/fault.hpp"
#include "worker/core/python.hpp"

namespace warpjudge {
namespace {

Failure describe_exception(const python::Error& error) {
    try {
        const python::Object failures = python::import("warpjudge._worker.failures");
        return failures.attr("describe")(error.exception).as<Failure>();
    } catch (const python::Error&) {
        return {Fault::exception, "an exception that cannot be described", std::nullopt};
    }
}

}  // namespace

void Server::run() {
    on<Seal>([](const Seal& request) {
        seal(request.confinement, request.readable);
        return Sealed{};
    });
    while (const std::optional<Message> request = channel_.receive()) {
        Message answer;
        try {
            answer = handlers_.at(request->op)(*request);
        } catch (...) {
            answer = encode(Failure::op, current_failure());
        }
        if (!channel_.send(answer)) return;
    }
}

Failure current_failure() {
    try {
        throw;
    } catch (const python::Error& error) {
        return describe_exception(error);
    } catch (const FaultError& error) {
        return {error.fault, error.what(), std::nullopt};
    } catch (const std::bad_alloc&) {
        return {Fault::out_of_memory, "out of host memory", std::nullopt};
    } catch (const std::exception& error) {
        return {Fault::internal, error.what(), std::nullopt};
    }
}

}  // namespace warpjudge

#pragma once

// The two servers as whole programs: a warm judge, their input and output, and signals.

#include "serve/service.hpp"

namespace warpjudge {

struct ServeOptions {
    TaskRules rules;
    std::optional<size_t> jobs;
    size_t most_body_mib = 16;  ///< of an HTTP request, or an MCP message

    // For HTTP alone.
    std::string host = "127.0.0.1";
    uint16_t port = 8642;
    size_t queue = ServiceLimits{}.queue;
    double group_lifetime_s = Retention{}.group_lifetime_s;
    std::optional<std::string> state;  ///< the job store's folder
    bool ends_with_input = false;      ///< at the first byte on stdin, or at its end
};

/// Serves on stdin and stdout, until the input ends.
void serve_mcp(const ServeOptions& options);

/// What performs the service's tasks.
struct ServiceEngine {
    Performer perform;  ///< which owns the judges
    ServiceLimits limits;
    std::string device;       ///< for requests that name none
    std::string description;  ///< completes "Judging on"
};

/// One judge, on this machine's GPUs or its CPU.
ServiceEngine start_local_engine(const ServeOptions& options);

/// Returns once it has drained after SIGTERM. A second one throws Interrupted, as Ctrl-C does.
void serve_http(const ServeOptions& options,
                const std::function<ServiceEngine(const ServeOptions&)>& start_engine);

}  // namespace warpjudge

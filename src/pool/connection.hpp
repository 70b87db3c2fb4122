#pragma once

// All that the judge needs of processes and of the GPU's driver. Unit tests put scripts in their
// place, and so run every stage, retry and blame without PyTorch.

#include <functional>

#include "base/clock.hpp"
#include "hardware/devices.hpp"
#include "protocol/messages.hpp"

namespace warpjudge {

/// The supervisor's end of one worker's channel.
class Connection {
  public:
    /// Thrown once the worker has died, or has run out of time.
    struct Lost {
        Failure failure;
    };

    virtual ~Connection() = default;

    /// Lets the worker go on, if it is frozen.
    virtual void send(const Message& message) = 0;

    /// Empty once `patience_s` have passed. Charges the wait to `budget`.
    virtual std::optional<Message> receive(Budget& budget, double patience_s) = 0;

    /// Stops the worker, with its threads and children, until the next message.
    virtual void freeze() = 0;

    /// Starts killing the worker, so that several can end at once.
    virtual void kill() = 0;

    /// For a worker that is not being asked anything. Never waits.
    virtual bool is_alive() = 0;

    /// Ends in a Python traceback if the worker died or timed out.
    virtual std::string output_tail() const = 0;
};

class Machine {
  public:
    using AskZygote = std::function<void(const Fork&)>;

    static Machine& real();

    virtual ~Machine() = default;
    virtual GpuSurvey gpus() = 0;
    virtual std::unique_ptr<Connection> start_zygote() = 0;

    /// Completes the request, passes it to `ask`, and connects to the worker that was forked.
    virtual std::unique_ptr<Connection> fork(Fork request, const AskZygote& ask) = 0;
};

}  // namespace warpjudge

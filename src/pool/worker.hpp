#pragma once

#include <limits>

#include "pool/connection.hpp"
#include "sandbox/layers.hpp"
#include "sandbox/process.hpp"
#include "sandbox/settings.hpp"

namespace warpjudge {

/// A worker did not give the reply that it was asked for.
struct WorkerError : std::runtime_error {
    WorkerError(Role role, Failure failure, std::string output_tail = "", bool was_sealed = true);

    Role role;
    Failure failure;
    std::string output_tail;  ///< ends in a Python traceback if the worker died or timed out
    bool was_sealed;          ///< otherwise it has run no user's code
};

/// Asks one worker, and answers its own requests meanwhile.
class Worker {
  public:
    /// Each may be left out. The time that they take is not charged to the worker.
    struct Handlers {
        std::function<BuiltLibrary(const RequestBuild&)> build{};
        std::function<void(const RequestQuiet&)> quiet{};
        std::function<void()> on_long_wait{};  ///< for a message; the worker goes on meanwhile
        double long_wait_s = std::numeric_limits<double>::infinity();
    };

    struct Sandbox {
        std::optional<Confinement> confinement;  ///< unset if the sandbox is off
        fs::path scratch;
        fs::path shelf;  ///< where it finds the libraries that were built for it
    };

    Worker(Role role, std::unique_ptr<Connection> connection, Sandbox sandbox = {})
        : role_(role), connection_(std::move(connection)), sandbox_(std::move(sandbox)) {}

    /// Completes its sandbox, in which it reads `view` and its scratch folder. Until then it may
    /// only be asked whether it is ready. A second call changes nothing. Throws WorkerError.
    void seal(View view);

    bool is_sealed() const { return view_.has_value(); }

    /// Waits for the reply, and charges the wait to `budget`. Throws WorkerError.
    template <class Question>
    typename Question::Reply ask(const Question& question, Budget& budget) {
        try {
            return decode<typename Question::Reply>(
                exchange(encode(Question::op, question), budget));
        } catch (const ProtocolError& error) {
            fail({Fault::garbled, error.what()});
        } catch (const Connection::Lost& lost) {
            fail(lost.failure);
        }
    }

    void set_handlers(Handlers handlers) { handlers_ = std::move(handlers); }
    void set_long_wait(double wait_s) { handlers_.long_wait_s = wait_s; }

    Connection& connection() { return *connection_; }

  private:
    Message exchange(const Message& question, Budget& budget);
    Message await_message(Budget& budget);
    BuiltLibrary build_for_it(RequestBuild request);
    [[noreturn]] void fail(const Failure& failure) const;

    Role role_;
    std::unique_ptr<Connection> connection_;
    Sandbox sandbox_;
    std::optional<View> view_;  ///< set once it is sealed
    Handlers handlers_;
};

}  // namespace warpjudge

#pragma once

#include <functional>
#include <memory>

#include "serve/http.hpp"

namespace warpjudge {

/// An HTTP/1.1 server on its caller's thread. A request that waits for its answer costs a socket
/// and no thread, so any number of them leave it free for others.
class HttpServer {
  public:
    struct Handlers {
        std::function<void(HttpTicket, const ServedRequest&)> on_request;
        std::function<void(HttpTicket)> on_hang_up;  ///< its client left before the answer
    };

    /// Listens at once. Throws Rejection if it cannot.
    HttpServer(const std::string& ip_address, uint16_t port, size_t most_body_bytes);
    ~HttpServer();

    /// With the port that it got.
    const std::string& url() const;

    /// Waits for something to happen, or a tenth of a second, and then calls the handlers.
    void turn(const Handlers& handlers);

    /// Ends that wait. Only this may be called from other threads.
    void wake() const;

    /// Does nothing if the client has left.
    void reply(HttpTicket ticket, const HttpReply& reply);

    /// Whether a reply is still on its way out.
    bool is_sending() const;

  private:
    class Loop;
    std::unique_ptr<Loop> loop_;
};

}  // namespace warpjudge

#pragma once

// Who may use the service. Whoever can, runs code on this machine.

#include <optional>

#include "serve/http.hpp"

namespace warpjudge {

constexpr const char* token_variable = "WARPJUDGE_TOKEN";

class Access {
  public:
    /// `host` is an IP address, or "localhost". Throws Rejection if it is neither, if it is not
    /// loopback and there is no token, or if the token is unfit.
    Access(const std::string& host, const std::optional<std::string>& token);

    /// The IP address to listen on.
    const std::string& address() const { return address_; }

    /// Throws HttpError if a web page may have sent it, or it lacks the token that it needs.
    void admit(const ServedRequest& request, bool needs_token) const;

  private:
    bool has_token(const ServedRequest& request) const;

    std::string address_;
    std::optional<std::string> token_sha256_;
};

}  // namespace warpjudge

#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace warpjudge {

struct HttpRequest {
    std::string url;
    std::vector<std::string> headers;  ///< as "name: value"
    std::string body;
    bool may_use_proxy = true;  ///< the one that the environment names
    double silence_timeout_s = 0;
};

using HttpHeaders = std::map<std::string, std::string>;  ///< by lower-case name

enum class TransferEnd : uint8_t {
    finished,     ///< by the server, or by the reader
    unreachable,  ///< no connection was made
    untrusted,    ///< the server's certificate did not verify
    cut,          ///< or silent for too long
    out_of_time,
};

struct HttpOutcome {
    TransferEnd end = TransferEnd::finished;
    std::string trouble;  ///< in words, unless it finished
    long status = 0;      ///< 0 if none came
    HttpHeaders headers;
};

/// Takes the next bytes of an answer's body, and says whether it wants more.
using BodyReader = std::function<bool(long status, std::string_view bytes)>;

/// Follows no redirect, which would take the key elsewhere. Throws Interrupted.
HttpOutcome post(const HttpRequest& request, double limit_s, const BodyReader& read);

/// Seconds since 1970.
std::optional<double> parse_http_date(const std::string& text);

}  // namespace warpjudge

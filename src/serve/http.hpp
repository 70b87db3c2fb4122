#pragma once

// HTTP as plain data, so that all but the sockets is tested without them.

#include <cstdint>
#include <map>
#include <string>

namespace warpjudge {

/// Names a request until it is answered.
using HttpTicket = uint64_t;

using HttpFields = std::map<std::string, std::string>;

struct ServedRequest {
    std::string method;
    std::string path;
    HttpFields query = {};
    HttpFields headers = {};  ///< by their names in lower case
    std::string body = {};
};

struct HttpReply {
    int status = 200;
    std::string body;
    HttpFields headers = {{"Content-Type", "application/json"}};
};

/// Thrown to answer a request with an error.
struct HttpError {
    int status = 400;
    std::string code;  ///< stable; docs/service.md lists them
    std::string message;
    HttpFields headers = {};
};

}  // namespace warpjudge

#pragma once

// Where requests go, and with which key.

#include "models/model.hpp"

namespace warpjudge {

struct Endpoint {
    std::string url;
    bool is_providers_own = false;  ///< the provider's host, over TLS
    bool is_azure = false;
    bool is_loopback = false;
};

/// Throws std::invalid_argument, which never repeats the URL: that may hold a secret.
Endpoint endpoint_of(const std::string& api, const std::string& base_url);

/// As "name: value".
std::vector<std::string> request_headers(const ModelSettings& settings, const Endpoint& endpoint);

}  // namespace warpjudge

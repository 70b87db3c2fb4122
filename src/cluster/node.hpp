#pragma once

#include <optional>
#include <string>

namespace warpjudge::cluster {

struct NodeOptions {
    std::string device = "cpu";  ///< or "cuda", for the one GPU that Ray lets it see
    bool builds = false;         ///< and judges nothing
    std::optional<size_t> jobs;
    size_t sharers = 1;  ///< how many judges this host's cores must serve
};

/// One warm judge of a cluster. It reads orders on stdin and writes reports to stdout. At the end
/// of the input it abandons whatever is unfinished, since that is being judged elsewhere by then.
void run_node(const NodeOptions& options);

}  // namespace warpjudge::cluster

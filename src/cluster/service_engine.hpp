#pragma once

#include "cluster/bridge.hpp"
#include "serve/serve.hpp"

namespace warpjudge::cluster {

/// For `serve --engine ray`. The device and the jobs are the service's. Throws Rejection.
ServiceEngine start_service_engine(ClusterOptions ray, const ServeOptions& options);

}  // namespace warpjudge::cluster

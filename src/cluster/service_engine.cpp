#include "cluster/service_engine.hpp"

#include "cluster/cluster.hpp"

namespace warpjudge::cluster {
namespace {

// A job that waits for a judge takes a thread. The rest of a longer queue waits for those.
constexpr size_t most_waiting_threads = 4096;

}  // namespace

ServiceEngine start_service_engine(ClusterOptions ray, const ServeOptions& options) {
    ray.device = options.rules.defaults.device;
    ray.jobs = options.jobs;
    const auto cluster = std::make_shared<Cluster>(ray);
    // The queue's jobs are offered too, so judges that join later have work at once.
    return {std::bind_front(&Cluster::perform, cluster),
            {.jobs = std::max<size_t>(cluster->jobs(), 1),
             .queue = options.queue,
             .early_jobs = std::min(options.queue, most_waiting_threads)},
            cluster->device(),
            cluster->description()};
}

}  // namespace warpjudge::cluster

#pragma once

// From the body of a POST to its tasks. It is read when it arrives, and again after a restart.

#include "serve/task.hpp"
#include "store/job_store.hpp"

namespace warpjudge {

constexpr std::string_view batch_route = "/v1/batches";

/// Whether a POST to that path starts jobs.
bool starts_jobs(const std::string& route);

/// Throws BadArguments, or HttpError for a batch of more than `most_tasks`.
std::vector<Task> read_tasks(const StoredRequest& request, const TaskRules& rules,
                             size_t most_tasks);

}  // namespace warpjudge

#pragma once

// What passes between the command and the judges on a cluster's nodes, as lines of JSON. Both ends
// are of one version, so nothing here is a stored format.

#include "agent/tools.hpp"
#include "cluster/parcel.hpp"
#include "doctor/survey.hpp"

namespace warpjudge::cluster {

/// An order's kind is one of these, or a tool's name.
namespace kinds {

constexpr const char* verdict = "verdict";
constexpr const char* audit = "audit";
constexpr const char* survey = "survey";
constexpr const char* build = "build";
constexpr const char* cancel = "cancel";  ///< the order that has the same id

}  // namespace kinds

struct SentFile {
    std::string text;
    std::string sha256;               ///< of its own bytes, from which `text` may differ
    std::optional<std::string> path;  ///< if it lies on a disk
};
WARPJUDGE_STORED(SentFile, text, sha256, path)

struct Order {  // NOLINT(bugprone-exception-escape): Json's destructor allocates
    uint64_t id = 0;
    std::string kind;
    OrderedJson settings = {};
    // These are names among `files`, or empty.
    std::string problem = {};
    std::string candidate = {};
    std::optional<std::string> previous = {};
    std::map<std::string, SentFile> files = {};
    std::optional<std::string> capability = {};  ///< of the GPU that a build is for
    std::vector<Parcel> parcels = {};            ///< the candidate's builds, from another host
};
WARPJUDGE_STORED(Order, id, kind, settings, problem, candidate, previous, files, capability,
                 parcels)

/// Reads every file that the request names. Throws Rejection.
Order order_for(std::string kind, ToolRequest request);

/// A file that this host has too, at the same path and with the same bytes, is judged where it
/// lies, so that it can use the files beside it. Any other is judged as text.
ToolRequest request_in(const Order& order);

/// Gives the verdict's files the names and hashes that they had for the sender.
void name_as_sent(const Order& order, Verdict& verdict);

struct Answer {  // NOLINT(bugprone-exception-escape)
    ToolResult result;
    std::optional<Survey> survey = {};
    std::vector<Parcel> parcels = {};
};
OrderedJson to_stored(const Answer& answer);
void from_stored(Field json, Answer& answer);

/// For an order that no judge has answered. A tool's has the text for a model.
Answer failed_answer(const std::string& kind, const Finding& finding);

/// Where Ray has put a judge.
struct Place {
    std::string node;  ///< Ray's id
    std::string host;
    std::string gpu;      ///< among the node's; empty without one
    bool builds = false;  ///< and judges nothing
};
WARPJUDGE_STORED(Place, node, host, gpu, builds)

/// A judge's first message.
struct Greeting {
    std::string version;
    size_t jobs = 0;
    std::string model;  ///< of its GPU, or else of its CPU
    std::optional<std::string> capability;
    std::optional<std::string> obstacle;  ///< why it cannot judge
};
WARPJUDGE_STORED(Greeting, version, jobs, model, capability, obstacle)

/// News of one judge. The first two kinds are the bridge's, and the rest the judge's own.
struct Report {  // NOLINT(bugprone-exception-escape)
    std::optional<Place> opened = {};
    std::optional<std::string> closed = {};  ///< why
    std::optional<Greeting> greeting = {};
    std::map<uint64_t, std::string> stages = {};  ///< by the orders' ids
    uint64_t id = 0;                              ///< of the order that is answered
    std::optional<Answer> answer = {};
};
WARPJUDGE_STORED(Report, opened, closed, greeting, stages, id, answer)

/// How many orders a judge is given for each of its jobs. Those beyond the jobs build meanwhile.
/// More would only wait there, while another judge may become free.
constexpr size_t orders_per_job = 2;

/// Throws std::exception unless the line holds such a message.
template <class Message>
Message read_message(std::string_view line) {
    const OrderedJson json = OrderedJson::parse(line);
    Message message;
    restore({json, "a message"}, message);
    return message;
}

}  // namespace warpjudge::cluster

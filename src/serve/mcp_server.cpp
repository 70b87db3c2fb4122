#include "serve/mcp_server.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "models/fields.hpp"

namespace warpjudge {
namespace {

constexpr const char* stateless_version = "2026-07-28";
constexpr const char* handshake_version = "2025-11-25";
constexpr const char* older_handshake_version = "2025-06-18";  // the same, in all that is used here

constexpr const char* version_key = "io.modelcontextprotocol/protocolVersion";
constexpr const char* capabilities_key = "io.modelcontextprotocol/clientCapabilities";
constexpr const char* server_key = "io.modelcontextprotocol/serverInfo";

constexpr size_t most_open_calls = 256;
constexpr int listing_lifetime_ms = 3'600'000;

constexpr const char* instructions =
    "These tools judge GPU and CPU kernels against a PyTorch reference. A problem is a Python file "
    "with Model, get_inputs() and get_init_inputs(). A kernel is a Python file whose ModelNew "
    "takes "
    "the same arguments, and does its work in code of its own, such as load_inline or Triton. A "
    "problem may also be a folder with definition.json, whose kernel defines run, or with "
    "task.yml, whose kernel defines custom_kernel. Get "
    "it right with run_correctness, make it fast with profile_kernel, and take the whole verdict "
    "with submit_kernel, as often as you need. The first build can take a minute.";

/// A fault of the message itself. What a model could mend goes into a tool's result instead.
struct RpcError {
    enum Code : int16_t {
        parse_error = -32700,
        invalid_request = -32600,
        method_not_found = -32601,
        invalid_params = -32602,
        internal_error = -32603,
        unsupported_version = -32022,
    };

    Code code;
    std::string message;
    OrderedJson data = nullptr;
};

std::string error_message(const OrderedJson& id, const RpcError& error) {
    OrderedJson message{{"jsonrpc", "2.0"}};
    if (!id.is_null()) message["id"] = id;
    message["error"] = {{"code", error.code}, {"message", shorten(error.message, 500)}};
    if (!error.data.is_null()) message["error"]["data"] = error.data;
    return dump(message);
}

bool is_identifier(const OrderedJson& value) {
    return value.is_string() || value.is_number_integer();
}

OrderedJson supported_versions() {
    return OrderedJson::array({stateless_version, handshake_version, older_handshake_version});
}

bool is_handshake_version(const OrderedJson& version) {
    return version == handshake_version || version == older_handshake_version;
}

OrderedJson server_info() {
    return {{"name", "warpjudge"}, {"version", WARPJUDGE_VERSION}};
}

OrderedJson introduction() {
    return {{"capabilities", {{"tools", OrderedJson::object()}}}, {"instructions", instructions}};
}

OrderedJson handshake(const OrderedJson& params) {
    const OrderedJson& asked = field(params, "protocolVersion");
    if (!asked.is_string()) throw RpcError{RpcError::invalid_params, "protocolVersion is missing."};
    OrderedJson result = introduction();
    result["protocolVersion"] =
        is_handshake_version(asked) ? asked : OrderedJson(handshake_version);
    result["serverInfo"] = server_info();
    return result;
}

/// Private, since a listing may name the user's problem.
OrderedJson cacheable(OrderedJson result) {
    result["ttlMs"] = listing_lifetime_ms;
    result["cacheScope"] = "private";
    return result;
}

OrderedJson text_result(const std::string& text, bool is_error) {
    return {{"content", OrderedJson::array({{{"type", "text"}, {"text", text}}})},
            {"isError", is_error}};
}

OrderedJson parse_message(const LineReader::Line& line) {
    if (line.too_long) throw RpcError{RpcError::invalid_request, "The message is too long."};
    std::string why_not;
    std::optional<OrderedJson> message = parse_shallow_json(line.text, &why_not);
    if (!message) throw RpcError{RpcError::parse_error, "The message is not JSON: " + why_not};
    if (!message->is_object())
        throw RpcError{RpcError::invalid_request, "A message must be one JSON object."};
    return std::move(*message);
}

}  // namespace

class McpServer::CallProgress : public Progress {
  public:
    CallProgress(McpServer& server, CallPointer call) : server_(server), call_(std::move(call)) {}

    void working(const std::string& stage, const std::string& activity) override {
        const std::string text = printable(stage + ": " + activity);
        const std::lock_guard lock(server_.mutex_);
        if (std::exchange(call_->activity, text) != text && server_.is_open(call_))
            server_.report(*call_);
    }

  private:
    McpServer& server_;
    CallPointer call_;
};

McpServer::McpServer(McpTools& tools, size_t jobs, Sender send)
    : tools_(tools), send_(std::move(send)), queue_(jobs) {}

void McpServer::receive(const LineReader::Line& line) {
    if (!line.too_long && line.text.find_first_not_of(" \t") == std::string::npos) return;
    const std::lock_guard lock(mutex_);
    Request request;
    try {
        handle(parse_message(line), request);
    } catch (const RpcError& error) {
        send_(error_message(request.id, error));
    } catch (const std::exception& error) {
        send_(error_message(request.id, {RpcError::internal_error, error.what()}));
    }
}

void McpServer::remind(double silence_s) {
    const std::lock_guard lock(mutex_);
    for (const auto& [id, call] : calls_) {
        if (call->since_report.elapsed_s() >= silence_s) report(*call);
    }
}

void McpServer::handle(const OrderedJson& message, Request& request) {
    const OrderedJson& method = field(message, "method");
    const OrderedJson& params = field(message, "params");
    if (method.is_null() && (message.contains("result") || message.contains("error")))
        return;  // a response, although this server asks nothing
    if (is_identifier(field(message, "id"))) request.id = message["id"];
    if (field(message, "jsonrpc") != "2.0" || !method.is_string())
        throw RpcError{RpcError::invalid_request, R"(It needs "jsonrpc": "2.0", and a method.)"};
    if (!message.contains("id")) {
        if (method == "notifications/cancelled") cancel(field(params, "requestId"));
        return;
    }
    if (request.id.is_null())
        throw RpcError{RpcError::invalid_request, "An id must be a string or an integer."};
    if (calls_.contains(dump(request.id)))
        throw RpcError{RpcError::invalid_request, "A request with this id is still going on."};
    if (!params.is_null() && !params.is_object())
        throw RpcError{RpcError::invalid_params, "params must be an object."};
    request.is_stateless = names_stateless_version(method, params);
    answer(request, method, params);
}

bool McpServer::names_stateless_version(const std::string& method,
                                        const OrderedJson& params) const {
    if (method == "initialize") return false;
    const OrderedJson& meta = field(params, "_meta");
    const OrderedJson& version = field(meta, version_key);
    if (version.is_null() && (initialized_ || method == "ping")) return false;
    if (!version.is_string()) {
        throw RpcError{RpcError::invalid_params,
                       fmt::format("Give {} in _meta, or send initialize first.", version_key)};
    }
    if (is_handshake_version(version)) return false;
    if (version != stateless_version) {
        throw RpcError{RpcError::unsupported_version,
                       "Unsupported protocol version",
                       {{"supported", supported_versions()}, {"requested", version}}};
    }
    if (!field(meta, capabilities_key).is_object())
        throw RpcError{RpcError::invalid_params, fmt::format("_meta lacks {}.", capabilities_key)};
    return true;
}

void McpServer::answer(const Request& request, const std::string& method,
                       const OrderedJson& params) {
    if (method == "tools/call") {
        start_call(request, params);
    } else if (method == "tools/list") {
        if (!field(params, "cursor").is_null())
            throw RpcError{RpcError::invalid_params, "The list has one page, and no cursor."};
        const OrderedJson listing{{"tools", tools_.list()}};
        send_result(request, request.is_stateless ? cacheable(listing) : listing);
    } else if (method == "server/discover") {
        OrderedJson result = introduction();
        result["supportedVersions"] = supported_versions();
        send_result({request.id, true}, cacheable(result));
    } else if (method == "initialize") {
        send_result(request, handshake(params));
        initialized_ = true;
    } else if (method == "ping") {
        send_result(request, OrderedJson::object());
    } else {
        throw RpcError{RpcError::method_not_found, "Method not found: " + method};
    }
}

void McpServer::start_call(const Request& request, const OrderedJson& params) {
    const OrderedJson& name = field(params, "name");
    const OrderedJson& arguments = field(params, "arguments");
    const Tool* tool = name.is_string() ? find_tool(name.get<std::string>()) : nullptr;
    if (tool == nullptr) throw RpcError{RpcError::invalid_params, "Unknown tool: " + dump(name)};
    if (!arguments.is_null() && !arguments.is_object())
        throw RpcError{RpcError::invalid_params, "arguments must be an object."};
    try {
        if (calls_.size() >= most_open_calls)
            throw BadArguments("Too many calls are going on. Wait for their results.");
        Task task =
            tools_.read_call(*tool, arguments.is_null() ? OrderedJson::object() : arguments);
        const auto call =
            std::make_shared<Call>(Call{request, field(field(params, "_meta"), "progressToken")});
        call->job = queue_.add([this, call, task = std::move(task)] { run_call(call, task); });
        calls_[dump(request.id)] = call;
    } catch (const BadArguments& error) {
        send_result(request, text_result(tool_output(tool->name, false, error.what()), true));
    }
}

void McpServer::run_call(const CallPointer& call, const Task& task) {
    CallProgress progress(*this, call);
    const ToolResult result = tools_.run(task, progress);
    const std::lock_guard lock(mutex_);
    if (!is_open(call)) return;
    calls_.erase(dump(call->request.id));
    send_result(call->request, text_result(result.output, !result.success));
}

void McpServer::cancel(const OrderedJson& id) {
    if (const auto call = calls_.extract(dump(id))) queue_.cancel(call.mapped()->job);
}

// A cancelled call gets no further message, even if a new one has taken its id.
bool McpServer::is_open(const CallPointer& call) const {
    const auto found = calls_.find(dump(call->request.id));
    return found != calls_.end() && found->second == call;
}

void McpServer::report(Call& call) {
    if (!is_identifier(call.progress_token)) return;
    call.since_report = {};
    send_(dump(OrderedJson{{"jsonrpc", "2.0"},
                           {"method", "notifications/progress"},
                           {"params",
                            {{"progressToken", call.progress_token},
                             {"progress", ++call.reports},
                             {"message", call.activity}}}}));
}

void McpServer::send_result(const Request& request, OrderedJson result) {
    if (request.is_stateless) {
        result["resultType"] = "complete";
        result["_meta"] = {{server_key, server_info()}};
    }
    send_(dump(OrderedJson{{"jsonrpc", "2.0"}, {"id", request.id}, {"result", std::move(result)}}));
}

}  // namespace warpjudge

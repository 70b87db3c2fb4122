"""A scripted model on loopback that speaks Chat Completions, Responses and Anthropic Messages.

    script = [Status(429), Say("Hm.", calls=[("submit_kernel", {"kernel_code": source})])]
    with ModelServer(script) as server:
        ...  # --api chat --base-url server.base_url("chat")
    assert server.requests[-1].results == [...]

A script is a function from a `Request` to a step, or a list of steps. In a list, the n-th `Say`
answers every request whose history holds n replies, so that one list serves many conversations,
and resumed ones. The faults that stand before that `Say` happen first, once each.

Like a provider, it answers 400 to a history that is not valid. Leaving the `with` block then fails.
"""

import hashlib
import json
import re
import socket
import threading
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import ClassVar

APIS = ("chat", "responses", "anthropic")


@dataclass
class Say:
    text: str = ""
    reasoning: str = ""
    calls: list = field(default_factory=list)  # of (name, arguments as a dict or as raw text)
    truncated: bool = False
    refused: bool = False
    ids: list | None = None  # of the calls, in place of unique ones; None leaves one out
    input_tokens: int = 100  # with the cached ones
    cached_tokens: int = 40
    output_tokens: int = 20
    plain: bool = False  # one JSON body, though a stream was asked for


@dataclass
class Status:
    """An HTTP error, by default with the provider's usual body for it."""

    code: int
    message: str = "Scripted failure."
    headers: dict = field(default_factory=lambda: {"retry-after-ms": "1"})
    body: dict | str | None = None


class NoQuota:
    pass


class ContextFull:
    pass


@dataclass
class Cut:
    """The connection closes halfway through `say`, or without one before any answer."""

    say: Say | None = field(default_factory=lambda: Say("This reply never arrives whole."))


@dataclass
class StreamError:
    """The provider reports an overload halfway through `say`."""

    say: Say = field(default_factory=lambda: Say("This reply never arrives whole."))


@dataclass
class Hang:
    """Silence until `release()`. Then comes `then`, or else whatever the script says next."""

    then: object = None
    reached: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)

    def release(self):
        self.released.set()


@dataclass
class Request:
    api: str
    path: str  # with the query
    headers: dict  # by lower-case name
    body: dict
    # The same in every API:
    system: str = ""
    tools: list = field(default_factory=list)  # names
    prompts: list = field(default_factory=list)  # the user's texts
    results: list = field(default_factory=list)  # the tool results' texts
    replies: int = 0  # in the history

    @property
    def model(self):
        return self.body["model"]

    @property
    def key(self):
        bearer = self.headers.get("authorization", "").removeprefix("Bearer ")
        return bearer or self.headers.get("x-api-key")


class Invalid(Exception):
    pass


def _require(condition, complaint):
    if not condition:
        raise Invalid(complaint)


def _seal(reasoning):
    """Stands for a signature. As a digest, a server that did not issue it can check it."""
    return "seal" + hashlib.sha256(reasoning.encode()).hexdigest()[:12]


def _fresh_id(prefix, reasoning=""):
    return f"{prefix}_{uuid.uuid4().hex[:12]}{_seal(reasoning) if reasoning else ''}"


def _calls_of(say, prefix):
    ids = say.ids or [_fresh_id(prefix, say.reasoning) for _ in say.calls]
    for call_id, (name, arguments) in zip(ids, say.calls, strict=True):
        yield call_id, name, arguments if isinstance(arguments, str) else json.dumps(arguments)


def _pieces(text):
    size = max(5, len(text) // 8)
    return [text[start : start + size] for start in range(0, len(text), size)]


def _object_in(text):
    try:
        value = json.loads(text)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


class _History:
    """Fills in a request's views, and holds it to the rules that all providers share."""

    def __init__(self, request):
        self.request = request
        self.ids = set()
        self.unanswered = []
        self.last = None

    def prompt(self, text):
        _require(text.strip(), "a user message is empty")
        self._expect_no_open_call()
        self.request.prompts.append(text)
        self.last = "user"

    def reply(self):
        _require(self.last == "user", "an assistant message must follow the user or a result")
        self._expect_no_open_call()
        self.request.replies += 1
        self.last = "assistant"

    def call(self, call_id, name, reasoning):
        _require(re.fullmatch(r"[\w-]+", name, re.ASCII), f"invalid tool name {name!r}")
        _require(call_id and call_id not in self.ids, f"call id {call_id!r} is empty or repeated")
        if "seal" in call_id:
            _require(call_id.endswith(_seal(reasoning)), f"{call_id} came without its reasoning")
        self.ids.add(call_id)
        self.unanswered.append(call_id)

    def result(self, call_id, text):
        _require(call_id in self.unanswered, f"a result for {call_id!r}, which is no open call")
        self.unanswered.remove(call_id)
        self.request.results.append(text)
        self.last = "user"

    def end(self):
        self._expect_no_open_call()
        _require(self.last == "user", "the conversation must end with the user or a result")

    def _expect_no_open_call(self):
        _require(not self.unanswered, f"no result was found for {self.unanswered}")


class _OpenAI:
    no_quota = Status(
        429,
        body={
            "error": {
                "message": "You exceeded your current quota.",
                "type": "insufficient_quota",
                "code": "insufficient_quota",
            }
        },
    )
    context_full = Status(
        400,
        body={
            "error": {
                "message": "Your input exceeds the context window of this model.",
                "type": "invalid_request_error",
                "code": "context_length_exceeded",
            }
        },
    )

    @staticmethod
    def error(status, message):
        code = {401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}
        kind = "server_error" if status >= 500 else "invalid_request_error"
        return {"error": {"message": message, "type": kind, "code": code.get(status)}}


class _Chat(_OpenAI):
    stream_error = _OpenAI.error(500, "The server had an error.")

    @staticmethod
    def read(request, history):
        request.tools = [tool["function"]["name"] for tool in request.body.get("tools", [])]
        _require(request.body.get("tools") != [], "tools is empty")
        for index, message in enumerate(request.body["messages"]):
            if message["role"] == "system":
                _require(index == 0, "the system message must come first")
                request.system = message["content"]
            elif message["role"] == "user":
                history.prompt(message["content"])
            elif message["role"] == "tool":
                history.result(message["tool_call_id"], message["content"])
            else:
                _require(message["role"] == "assistant", f"unknown role {message['role']!r}")
                _require(message.get("content") or message.get("tool_calls"), "an empty reply")
                _require(message.get("tool_calls") != [], "tool_calls is empty")
                history.reply()
                for call in message.get("tool_calls") or []:
                    function = call["function"]
                    _require(call["type"] == "function" and "index" not in call, "a bad call")
                    # Servers with a chat template parse the arguments again.
                    _require(_object_in(function["arguments"]) is not None, "bad arguments")
                    history.call(call["id"], function["name"], message.get("reasoning_content", ""))

    @staticmethod
    def whole(say, request):
        message = {"role": "assistant", "content": say.text or None}
        if say.reasoning:
            message["reasoning_content"] = say.reasoning
        for call_id, name, arguments in _calls_of(say, "call"):
            call = {"type": "function", "function": {"name": name, "arguments": arguments}}
            message.setdefault("tool_calls", []).append(call | ({"id": call_id} if call_id else {}))
        usual = "tool_calls" if say.calls else "stop"
        reason = "length" if say.truncated else "content_filter" if say.refused else usual
        return {
            "id": _fresh_id("chatcmpl"),
            "object": "chat.completion",
            "created": 0,
            "model": request.model,
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": {
                "prompt_tokens": say.input_tokens,
                "prompt_tokens_details": {"cached_tokens": say.cached_tokens},
                "completion_tokens": say.output_tokens,
                "total_tokens": say.input_tokens + say.output_tokens,
            },
        }

    @classmethod
    def events(cls, say, request):
        whole = cls.whole(say, request)
        (choice,) = whole["choices"]
        head = whole | {"object": "chat.completion.chunk", "usage": None}

        def chunk(delta, reason=None):
            return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}

        yield chunk({"role": "assistant", "content": None})
        yield from (chunk({"reasoning_content": piece}) for piece in _pieces(say.reasoning))
        yield from (chunk({"content": piece}) for piece in _pieces(say.text))
        for index, call in enumerate(choice["message"].get("tool_calls", [])):
            opening = call | {"index": index, "function": call["function"] | {"arguments": ""}}
            yield chunk({"tool_calls": [opening]})
            for piece in _pieces(call["function"]["arguments"]):
                yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        yield chunk({}, choice["finish_reason"])
        if request.body.get("stream_options", {}).get("include_usage"):
            yield head | {"choices": [], "usage": whole["usage"]}
        yield "[DONE]"


class _Responses(_OpenAI):
    stream_error: ClassVar = dict(type="error", code="server_error", message="An error.")

    @staticmethod
    def read(request, history):
        request.system = request.body.get("instructions", "")
        request.tools = [tool["name"] for tool in request.body.get("tools", [])]
        reasoning = ""
        items = request.body["input"]
        for item, following in zip(items, [*items[1:], {}], strict=True):
            kind = item.get("type", "message")
            if kind == "function_call_output":
                history.result(item["call_id"], item["output"])
                continue
            if item.get("role") == "user":
                history.prompt(item["content"])
                continue
            if history.last != "assistant":
                history.reply()
                reasoning = ""
            if kind == "reasoning":
                reasoning = "".join(part["text"] for part in item["summary"])
                _require(item.get("encrypted_content") == _seal(reasoning), "unverified reasoning")
                _require(following.get("id"), "reasoning came without its following item")
            elif kind == "function_call":
                history.call(item["call_id"], item["name"], reasoning)
            else:
                _require(item["role"] == "assistant" and item["content"], "a bad message")
                if "seal" in item.get("id", ""):
                    _require(item["id"].endswith(_seal(reasoning)), "a message lacks its reasoning")

    @staticmethod
    def whole(say, request):
        output = []
        if say.reasoning:
            summary = [{"type": "summary_text", "text": say.reasoning}]
            output.append({"type": "reasoning", "id": _fresh_id("rs"), "summary": summary})
            if "reasoning.encrypted_content" in request.body.get("include", []):
                output[0]["encrypted_content"] = _seal(say.reasoning)
        if say.text:
            content = [{"type": "output_text", "text": say.text, "annotations": []}]
            item = {"type": "message", "id": _fresh_id("msg", say.reasoning), "role": "assistant"}
            output.append(item | {"status": "completed", "content": content})
        for call_id, name, arguments in _calls_of(say, "call"):
            item = {"type": "function_call", "id": _fresh_id("fc"), "status": "completed"}
            item |= {"call_id": call_id} if call_id else {}
            output.append(item | {"name": name, "arguments": arguments})
        reason = "max_output_tokens" if say.truncated else "content_filter" if say.refused else None
        if reason and output:
            output[-1]["status"] = "incomplete"
        return {
            "id": _fresh_id("resp"),
            "object": "response",
            "created_at": 0,
            "model": request.model,
            "status": "incomplete" if reason else "completed",
            "incomplete_details": reason and {"reason": reason},
            "error": None,
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": say.input_tokens,
                "input_tokens_details": {
                    "cached_tokens": say.cached_tokens,
                    "cache_write_tokens": 0,
                },
                "output_tokens": say.output_tokens,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": say.input_tokens + say.output_tokens,
            },
        }

    @classmethod
    def events(cls, say, request):
        whole = cls.whole(say, request)
        begun = whole | {"status": "in_progress", "output": [], "usage": None}
        events = [("created", {"response": begun})]
        for index, item in enumerate(whole["output"]):
            at = {"output_index": index}
            events += [(kind, at | fields) for kind, fields in cls._item_events(item, say)]
        events.append((whole["status"], {"response": whole}))
        for number, (kind, fields) in enumerate(events):
            yield {"type": f"response.{kind}", "sequence_number": number} | fields

    @staticmethod
    def _item_events(item, say):
        at = {"item_id": item["id"]}
        if item["type"] == "reasoning":
            at["summary_index"] = 0
            yield "output_item.added", {"item": item | {"summary": [], "encrypted_content": None}}
            yield "reasoning_summary_part.added", at | {"part": item["summary"][0] | {"text": ""}}
            kind, text = "reasoning_summary_text", say.reasoning
        elif item["type"] == "message":
            at |= {"content_index": 0, "logprobs": []}
            yield "output_item.added", {"item": item | {"content": []}}
            yield "content_part.added", at | {"part": item["content"][0] | {"text": ""}}
            kind, text = "output_text", say.text
        else:
            yield "output_item.added", {"item": item | {"arguments": ""}}
            kind, text = "function_call_arguments", item["arguments"]
        yield from ((f"{kind}.delta", at | {"delta": piece}) for piece in _pieces(text))
        yield "output_item.done", {"item": item}


class _Anthropic:
    no_quota = Status(400, "Your credit balance is too low to access the Anthropic API.")
    context_full = Status(400, "prompt is too long: 210000 tokens > 200000 maximum")
    stream_error: ClassVar = dict(type="error", error=dict(type="overloaded_error", message="Busy"))

    @staticmethod
    def error(status, message):
        kinds = {401: "authentication", 404: "not_found", 429: "rate_limit", 529: "overloaded"}
        kind = kinds.get(status, "api" if status >= 500 else "invalid_request")
        return {"type": "error", "error": {"type": f"{kind}_error", "message": message}}

    @classmethod
    def read(cls, request, history):
        _require("anthropic-version" in request.headers, "anthropic-version is required")
        _require(request.body.get("max_tokens"), "max_tokens is required")
        request.system = request.body.get("system", "")
        request.tools = [t["name"] for t in request.body.get("tools", []) if t["input_schema"]]
        for message in request.body["messages"]:
            blocks = message["content"]
            _require(blocks, "all messages must have non-empty content")
            blocks = [{"type": "text", "text": blocks}] if isinstance(blocks, str) else blocks
            texts = [block["text"] for block in blocks if block["type"] == "text"]
            _require(all(text.strip() for text in texts), "text blocks must not be blank")
            if message["role"] == "assistant":
                cls._read_reply(blocks, history)
                continue
            _require(message["role"] == "user", f"unknown role {message['role']!r}")
            for block in blocks:
                if block["type"] == "tool_result":
                    history.result(block["tool_use_id"], block.get("content", ""))
                else:
                    history.prompt(block["text"])
            _require(not history.unanswered, "every result must be in the very next message")

    @staticmethod
    def _read_reply(blocks, history):
        _require(blocks[-1]["type"] != "thinking", "the final block cannot be `thinking`")
        history.reply()
        reasoning = ""
        for block in blocks:
            if block["type"] == "thinking":
                reasoning = block["thinking"]
                _require(block.get("signature") == _seal(reasoning), "invalid `signature`")
            elif block["type"] == "tool_use":
                _require(isinstance(block["input"], dict), "input must be a dictionary")
                history.call(block["id"], block["name"], reasoning)

    @staticmethod
    def whole(say, request):
        content = []
        if say.reasoning:
            unfinished = say.truncated and not say.text and not say.calls
            signature = "" if unfinished else _seal(say.reasoning)
            content.append({"type": "thinking", "thinking": say.reasoning, "signature": signature})
        if say.text:
            content.append({"type": "text", "text": say.text})
        for call_id, name, arguments in _calls_of(say, "toolu"):
            block = {"type": "tool_use", "name": name, "input": _object_in(arguments) or {}}
            content.append(block | ({"id": call_id} if call_id else {}))
        usual = "tool_use" if say.calls else "end_turn"
        return {
            "id": _fresh_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": request.model,
            "content": content,
            "stop_reason": "max_tokens" if say.truncated else "refusal" if say.refused else usual,
            "stop_sequence": None,
            "usage": {
                "input_tokens": say.input_tokens - say.cached_tokens,
                "cache_read_input_tokens": say.cached_tokens,
                "cache_creation_input_tokens": 0,
                "output_tokens": say.output_tokens,
            },
        }

    @classmethod
    def events(cls, say, request):
        whole = cls.whole(say, request)
        begun = {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 1}}
        yield {"type": "message_start", "message": whole | begun}
        yield {"type": "ping"}
        arguments = (text for _, _, text in _calls_of(say, "toolu"))
        for index, block in enumerate(whole["content"]):
            kind = block["type"]
            if kind == "tool_use":
                empty = {"input": {}}
                pieces = ["", *_pieces(next(arguments))]
                deltas = [{"type": "input_json_delta", "partial_json": p} for p in pieces]
            else:
                empty = {key: "" for key in block if key != "type"}
                deltas = [{"type": f"{kind}_delta", kind: p} for p in _pieces(block[kind])]
            if block.get("signature"):
                deltas.append({"type": "signature_delta", "signature": block["signature"]})
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
            yield {"type": "content_block_stop", "index": index}
        stop = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        yield {
            "type": "message_delta",
            "delta": stop,
            "usage": {"output_tokens": say.output_tokens},
        }
        yield {"type": "message_stop"}


_DIALECTS = {"chat": _Chat, "responses": _Responses, "anthropic": _Anthropic}
_ROUTES = {
    "/v1/chat/completions": "chat",
    "/v1/responses": "responses",
    "/v1/messages": "anthropic",
}


class _ListedScript:
    def __init__(self, steps):
        self.says = []
        self.faults = [[]]  # before each Say, and after the last
        self.lock = threading.Lock()
        for step in steps:
            if isinstance(step, Say):
                self.says.append(step)
                self.faults.append([])
            else:
                self.faults[-1].append(step)

    def __call__(self, request):
        with self.lock:
            if request.replies < len(self.faults) and self.faults[request.replies]:
                return self.faults[request.replies].pop(0)
        _require(request.replies < len(self.says), "the script has ended")
        return self.says[request.replies]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        try:
            super().handle()
        except ConnectionError:  # tests kill clients
            self.close_connection = True

    def do_POST(self):
        size = int(self.headers["content-length"])
        body = self.rfile.read(size)
        if len(body) < size:
            raise ConnectionResetError
        api = _ROUTES.get(self.path.partition("?")[0])
        if api is None:
            return self._send(404, {"detail": "Not Found"})
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(api, self.path, headers, json.loads(body))
        self._play(self.server.next_step(request), request)

    def _play(self, step, request):
        dialect = _DIALECTS[request.api]
        match step:
            case Say() if step.plain or not request.body.get("stream"):
                self._send(200, dialect.whole(step, request))
            case Say():
                self._stream(dialect.events(step, request))
            case Status():
                body = dialect.error(step.code, step.message) if step.body is None else step.body
                self._send(step.code, body, step.headers)
            case NoQuota():
                self._play(dialect.no_quota, request)
            case ContextFull():
                self._play(dialect.context_full, request)
            case Cut(say=None):
                self.close_connection = True
            case Cut() | StreamError():
                events = list(dialect.events(step.say, request))
                error = [dialect.stream_error] if isinstance(step, StreamError) else []
                self._stream(events[: len(events) // 2] + error, to_its_end=bool(error))
            case Hang():
                self._play(self.server.sit_out(step, request), request)
            case _:
                raise TypeError(f"{step!r} is no step")

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _send(self, status, body, headers=None):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        usual = {"content-type": "application/json", "content-length": str(len(data))}
        self._begin(status, usual | (headers or {}))
        self.wfile.write(data)

    def _stream(self, events, to_its_end=True):
        self._begin(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for event in events:
            name = (
                f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
            )
            text = event if isinstance(event, str) else json.dumps(event, ensure_ascii=False)
            data = f"{name}data: {text}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if to_its_end:
            self.wfile.write(b"0\r\n\r\n")
        else:
            self.close_connection = True


class ModelServer(ThreadingHTTPServer):
    request_queue_size = socket.SOMAXCONN

    def __init__(self, script, *, key=None, port=0):
        """With a `key`, it answers 401 to a request that lacks it."""
        super().__init__(("127.0.0.1", port), _Handler)
        self.script = script if callable(script) else _ListedScript(script)
        self.key = key
        self.requests = []
        self.complaints = []  # of invalid requests; clear it if the test wants one
        self.closing = False

    def base_url(self, api="chat"):
        """As the provider's own SDK would be given it."""
        return f"http://127.0.0.1:{self.server_port}{'' if api == 'anthropic' else '/v1'}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing = True
        self.shutdown()
        self.server_close()
        assert not self.complaints, self.complaints

    def next_step(self, request):
        try:
            history = _History(request)
            _DIALECTS[request.api].read(request, history)
            history.end()
        except (Invalid, KeyError, TypeError) as error:
            return self._complain(error)
        finally:
            self.requests.append(request)
        if self.key is not None and request.key != self.key:
            return Status(401, f"Incorrect API key provided: {request.key}.")
        return self._ask_script(request)

    def sit_out(self, hang, request):
        hang.reached.set()
        while not hang.released.wait(0.05):
            if self.closing:
                return Cut(None)
        step = hang.then or self._ask_script(request)
        return Cut(None) if step is hang else step

    def _ask_script(self, request):
        try:
            return self.script(request)
        except Exception as error:  # such as a failed assertion, which this thread would swallow
            return self._complain(error)

    def _complain(self, error):
        self.complaints.append(repr(error))
        return Status(400, repr(error))

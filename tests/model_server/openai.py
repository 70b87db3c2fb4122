"""Chat Completions and Responses."""

from typing import ClassVar

from .history import require
from .parts import calls_of, fresh_id, object_in, pieces, seal
from .steps import Status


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


class Chat(_OpenAI):
    stream_error = _OpenAI.error(500, "The server had an error.")

    @staticmethod
    def read(request, history):
        request.tools = [tool["function"]["name"] for tool in request.body.get("tools", [])]
        require(request.body.get("tools") != [], "tools is empty")
        for index, message in enumerate(request.body["messages"]):
            if message["role"] == "system":
                require(index == 0, "the system message must come first")
                request.system = message["content"]
            elif message["role"] == "user":
                history.prompt(message["content"])
            elif message["role"] == "tool":
                history.result(message["tool_call_id"], message["content"])
            else:
                require(message["role"] == "assistant", f"unknown role {message['role']!r}")
                require(message.get("content") or message.get("tool_calls"), "an empty reply")
                require(message.get("tool_calls") != [], "tool_calls is empty")
                history.reply()
                for call in message.get("tool_calls") or []:
                    function = call["function"]
                    require(call["type"] == "function" and "index" not in call, "a bad call")
                    # Servers with a chat template parse the arguments again.
                    require(object_in(function["arguments"]) is not None, "bad arguments")
                    history.call(call["id"], function["name"], message.get("reasoning_content", ""))

    @staticmethod
    def whole(say, request):
        message = {"role": "assistant", "content": say.text or None}
        if say.reasoning:
            message["reasoning_content"] = say.reasoning
        for call_id, name, arguments in calls_of(say, "call"):
            call = {"type": "function", "function": {"name": name, "arguments": arguments}}
            message.setdefault("tool_calls", []).append(call | ({"id": call_id} if call_id else {}))
        usual = "tool_calls" if say.calls else "stop"
        reason = "length" if say.truncated else "content_filter" if say.refused else usual
        return {
            "id": fresh_id("chatcmpl"),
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
        yield from (chunk({"reasoning_content": piece}) for piece in pieces(say.reasoning))
        yield from (chunk({"content": piece}) for piece in pieces(say.text))
        for index, call in enumerate(choice["message"].get("tool_calls", [])):
            opening = call | {"index": index, "function": call["function"] | {"arguments": ""}}
            yield chunk({"tool_calls": [opening]})
            for piece in pieces(call["function"]["arguments"]):
                yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        yield chunk({}, choice["finish_reason"])
        if request.body.get("stream_options", {}).get("include_usage"):
            yield head | {"choices": [], "usage": whole["usage"]}
        yield "[DONE]"


class Responses(_OpenAI):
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
                require(item.get("encrypted_content") == seal(reasoning), "unverified reasoning")
                require(following.get("id"), "reasoning came without its following item")
            elif kind == "function_call":
                history.call(item["call_id"], item["name"], reasoning)
            else:
                require(item["role"] == "assistant" and item["content"], "a bad message")
                if "seal" in item.get("id", ""):
                    require(item["id"].endswith(seal(reasoning)), "a message lacks its reasoning")

    @staticmethod
    def whole(say, request):
        output = []
        if say.reasoning:
            summary = [{"type": "summary_text", "text": say.reasoning}]
            output.append({"type": "reasoning", "id": fresh_id("rs"), "summary": summary})
            if "reasoning.encrypted_content" in request.body.get("include", []):
                output[0]["encrypted_content"] = seal(say.reasoning)
        if say.text:
            content = [{"type": "output_text", "text": say.text, "annotations": []}]
            item = {"type": "message", "id": fresh_id("msg", say.reasoning), "role": "assistant"}
            output.append(item | {"status": "completed", "content": content})
        for call_id, name, arguments in calls_of(say, "call"):
            item = {"type": "function_call", "id": fresh_id("fc"), "status": "completed"}
            item |= {"call_id": call_id} if call_id else {}
            output.append(item | {"name": name, "arguments": arguments})
        reason = "max_output_tokens" if say.truncated else "content_filter" if say.refused else None
        if reason and output:
            output[-1]["status"] = "incomplete"
        return {
            "id": fresh_id("resp"),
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
        yield from ((f"{kind}.delta", at | {"delta": piece}) for piece in pieces(text))
        yield "output_item.done", {"item": item}

"""What providers demand of a conversation."""

import re

from .parts import seal


class Invalid(Exception):
    pass


def require(condition, complaint):
    if not condition:
        raise Invalid(complaint)


class History:
    """Fills in a request's views, and holds it to the rules that all providers share."""

    def __init__(self, request):
        self.request = request
        self.ids = set()
        self.unanswered = []
        self.last = None

    def prompt(self, text):
        require(text.strip(), "a user message is empty")
        self._expect_no_open_call()
        self.request.prompts.append(text)
        self.last = "user"

    def reply(self):
        require(self.last == "user", "an assistant message must follow the user or a result")
        self._expect_no_open_call()
        self.request.replies += 1
        self.last = "assistant"

    def call(self, call_id, name, reasoning):
        require(re.fullmatch(r"[\w-]+", name, re.ASCII), f"invalid tool name {name!r}")
        require(call_id and call_id not in self.ids, f"call id {call_id!r} is empty or repeated")
        if "seal" in call_id:
            require(call_id.endswith(seal(reasoning)), f"{call_id} came without its reasoning")
        self.ids.add(call_id)
        self.unanswered.append(call_id)

    def result(self, call_id, text):
        require(call_id in self.unanswered, f"a result for {call_id!r}, which is no open call")
        self.unanswered.remove(call_id)
        self.request.results.append(text)
        self.last = "user"

    def end(self):
        self._expect_no_open_call()
        require(self.last == "user", "the conversation must end with the user or a result")

    def _expect_no_open_call(self):
        require(not self.unanswered, f"no result was found for {self.unanswered}")

"""The small parts that every API's replies are made of."""

import hashlib
import json
import uuid


def seal(reasoning):
    """Stands for a signature. As a digest, a server that did not issue it can check it."""
    return "seal" + hashlib.sha256(reasoning.encode()).hexdigest()[:12]


def fresh_id(prefix, reasoning=""):
    return f"{prefix}_{uuid.uuid4().hex[:12]}{seal(reasoning) if reasoning else ''}"


def calls_of(say, prefix):
    ids = say.ids or [fresh_id(prefix, say.reasoning) for _ in say.calls]
    for call_id, (name, arguments) in zip(ids, say.calls, strict=True):
        yield call_id, name, arguments if isinstance(arguments, str) else json.dumps(arguments)


def pieces(text):
    size = max(5, len(text) // 8)
    return [text[start : start + size] for start in range(0, len(text), size)]


def object_in(text):
    try:
        value = json.loads(text)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None

"""Finds clocks and waits that a candidate has replaced. The judge itself uses none of them."""

import time

import torch

_WATCHED = {
    "time": (
        time,
        [
            name + unit
            for name in ("time", "perf_counter", "monotonic", "process_time")
            for unit in ("", "_ns")
        ],
    ),
    "torch.accelerator": (torch.accelerator, ["synchronize"]),
    "torch.cuda": (torch.cuda, ["synchronize", "Event"]),
    "torch.cuda.Event": (torch.cuda.Event, ["record", "elapsed_time", "synchronize"]),
    "torch.cuda.Stream": (torch.cuda.Stream, ["synchronize"]),
}


def _current() -> dict[str, object]:
    return {
        f"{path}.{name}": getattr(owner, name, None)
        for path, (owner, names) in _WATCHED.items()
        for name in names
    }


_ORIGINALS = _current()


def patched() -> list[str]:
    return [name for name, function in _current().items() if function is not _ORIGINALS[name]]

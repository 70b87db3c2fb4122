"""Joins the cluster that RAY_ADDRESS names, or starts one that nobody else can reach."""

import contextlib
import importlib.util
import logging
import os
import secrets
import socket
import tempfile
import urllib.parse
from collections.abc import Iterator
from typing import Any
from unittest import mock

OLDEST_RAY = (2, 52)  # an older one would ignore the token
OWN_OBJECT_STORE_BYTES = 512 << 20  # only large sources and builds pass through it
CONNECT_TIMEOUT_S = 10


class Refusal(Exception):
    """Says what the user must mend."""


def private_variables() -> dict[str, str]:
    """For a cluster of this machine alone. Ray reads them when it is imported."""
    return {
        # Despite its name, this is what keeps Ray to the loopback address on Linux too.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        # Other users can reach that address.
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USAGE_STATS_ENABLED": "0",
        # Ray would start an idle Python for each core.
        "RAY_enable_worker_prestart": "0",
    }


def without_dashboard() -> contextlib.AbstractContextManager[object]:
    """Even with the dashboard and usage statistics off, Ray starts the dashboard's process, which
    asks three clouds' metadata services where it runs. No option prevents that."""
    return mock.patch("ray._private.node.Node.start_api_server")


@contextlib.contextmanager
def cluster() -> Iterator[bool]:
    """Gives whether the cluster was started here."""
    if importlib.util.find_spec("ray") is None:
        raise Refusal("--engine ray needs Ray. Install it: pip install 'warpjudge[ray]'.")
    address = os.environ.get("RAY_ADDRESS") or "local"
    is_own = address == "local"
    os.environ.update(private_variables() if is_own else {"RAY_USAGE_STATS_ENABLED": "0"})
    import ray

    if tuple(map(int, ray.__version__.split(".")[:2])) < OLDEST_RAY:
        raise Refusal(f"Ray {ray.__version__} is too old: pip install --upgrade 'warpjudge[ray]'.")
    with contextlib.ExitStack() as stack:
        own: dict[str, Any] = {}
        if is_own:
            # Not under TMPDIR, since the paths of Ray's sockets must be short.
            folder = stack.enter_context(
                tempfile.TemporaryDirectory(
                    "", "warpjudge-ray-", "/tmp", ignore_cleanup_errors=True
                )
            )
            stack.enter_context(without_dashboard())
            own = {
                "_temp_dir": f"{folder}/ray",  # Ray opens the one that it is given to everyone
                "include_dashboard": False,
                "object_store_memory": OWN_OBJECT_STORE_BYTES,
            }
        stack.callback(ray.shutdown)
        try:
            if address not in ("local", "auto"):
                _knock(address)
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **own)
        except Exception as error:
            attempt = "start a Ray cluster" if is_own else f"join the Ray cluster at {address}"
            raise Refusal(f"Cannot {attempt}: {str(error).strip().rstrip('.')}.") from error
        yield is_own


def _knock(address: str) -> None:
    """Ray itself tries a wrong address for many minutes."""
    parts = urllib.parse.urlsplit(f"//{address}")
    if "://" in address or parts.hostname is None or parts.port is None:
        raise ValueError("RAY_ADDRESS must be auto, or the head's HOST:PORT")
    socket.create_connection((parts.hostname, parts.port), CONNECT_TIMEOUT_S).close()

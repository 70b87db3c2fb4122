"""The process between a command and Ray. src/cluster/bridge.hpp describes its lines."""

import asyncio
import contextlib
import json
import os
import socket
import sys

from warpjudge._ray import joining

CHANNEL_DESCRIPTOR = 3


def main() -> None:
    options = json.loads(sys.argv[1])
    # The command takes the channel's end as the sign that all is cleared away.
    os.set_inheritable(CHANNEL_DESCRIPTOR, False)
    with socket.socket(fileno=CHANNEL_DESCRIPTOR) as channel, contextlib.ExitStack() as stack:
        try:
            is_own = stack.enter_context(joining.cluster())
            from warpjudge._ray import bridge, placement

            roles = placement.roles_for(options)
        except joining.Refusal as refusal:
            channel.sendall(b"0 %s\n" % json.dumps({"refusal": str(refusal)}).encode())
            return
        joined = {"device": roles[0].device, "judges": roles[0].expected(), "is_own": is_own}
        channel.sendall(b"0 %s\n" % json.dumps(joined).encode())
        asyncio.run(bridge.run(channel.dup(), roles, options["first_number"]))

"""Keeps an actor for each judge, and passes lines between them and the command."""

import asyncio
import itertools
import json
import socket
from typing import Any

from ray.exceptions import RayActorError, RayError, RayTaskError

from warpjudge._ray.placement import Node, Role, living_nodes

SURVEY_PERIOD_S = 2
REOPEN_PAUSE_S = 1
LONGEST_LINE_BYTES = 1 << 31


async def run(channel: socket.socket, roles: list[Role], first_number: int) -> None:
    """Returns at the end of the channel."""
    reader, writer = await asyncio.open_connection(sock=channel, limit=LONGEST_LINE_BYTES)
    bridge = Bridge(writer, first_number)
    await _until_one_ends(bridge.take_orders(reader), bridge.follow_cluster(roles))


class Bridge:
    def __init__(self, writer: asyncio.StreamWriter, first_number: int) -> None:
        self._writer = writer
        self._numbers = itertools.count(first_number)
        self._outboxes: dict[int, asyncio.Queue[bytes]] = {}
        self._nodes: dict[str, Node] = {}
        self._unplaced = {False: 0, True: 0}  # by Role.builds

    async def take_orders(self, reader: asyncio.StreamReader) -> None:
        while (line := await reader.readline()).endswith(b"\n"):
            number, _, order = line.partition(b" ")
            if outbox := self._outboxes.get(int(number)):
                outbox.put_nowait(order)

    async def follow_cluster(self, roles: list[Role]) -> None:
        """Asks for more actors as nodes join. Those of a lost node wait until Ray has room."""
        keepers: list[list[asyncio.Task[None]]] = [[] for _ in roles]
        while True:
            nodes = await asyncio.to_thread(living_nodes)
            self._nodes = {node["NodeID"]: node for node in nodes}
            for role, own in zip(roles, keepers, strict=True):
                unplaced = self._unplaced[role.builds]
                lacking = await asyncio.to_thread(role.lacking, nodes, len(own), unplaced)
                own.extend(asyncio.create_task(self._keep(role)) for _ in range(lacking))
                for keeper in filter(asyncio.Task.done, own):
                    keeper.result()  # a fault of ours must not go unseen
            await asyncio.sleep(SURVEY_PERIOD_S)

    async def _keep(self, role: Role) -> None:
        actor = role.start_actor()
        while True:
            number = next(self._numbers)
            try:
                place = await self._await_place(actor, role)
            except RayActorError as error:
                self._tell(number, opened={"host": "a node", "builds": role.builds})
                self._tell(number, closed=f"Is warpjudge installed there? {_last_line(error)}")
                return
            self._tell(number, opened=place | {"builds": role.builds})
            outbox = self._outboxes[number] = asyncio.Queue()
            try:
                await actor.open.remote(role.arguments_on(self._nodes.get(place["node"])))
                await _until_one_ends(self._pass_up(actor, number), _pass_down(outbox, actor))
            except RayTaskError as error:
                self._tell(number, closed=str(error.cause))
            except RayError:
                self._tell(number, closed="Ray has lost its process or its node.")
            del self._outboxes[number]
            await asyncio.sleep(REOPEN_PAUSE_S)

    async def _await_place(self, actor: Any, role: Role) -> dict[str, Any]:
        """Raises only for an actor that Ray will never start again."""
        self._unplaced[role.builds] += 1
        try:
            while True:
                try:
                    return dict(await actor.locate.remote())
                except RayActorError as error:
                    if error.actor_init_failed:
                        raise
                await asyncio.sleep(REOPEN_PAUSE_S)
        finally:
            self._unplaced[role.builds] -= 1

    async def _pass_up(self, actor: Any, number: int) -> None:
        unfinished = b""
        while True:
            *lines, unfinished = (unfinished + await actor.read.remote()).split(b"\n")
            self._writer.write(b"".join(b"%d %s\n" % (number, line) for line in lines))

    def _tell(self, number: int, **report: object) -> None:
        self._writer.write(b"%d %s\n" % (number, json.dumps(report).encode()))


async def _pass_down(outbox: asyncio.Queue[bytes], actor: Any) -> None:
    """One call at a time keeps the lines in order, and takes along all that came meanwhile."""
    while True:
        lines = [await outbox.get()]
        lines.extend(outbox.get_nowait() for _ in range(outbox.qsize()))
        await actor.write.remote(b"".join(lines))


async def _until_one_ends(*coroutines: Any) -> None:
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        await asyncio.gather(*done)
    finally:
        for task in tasks:
            task.cancel()


def _last_line(error: Exception) -> str:
    return str(error).strip().rpartition("\n")[2]

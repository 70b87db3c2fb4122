"""What is asked of Ray: which resources and labels a judge needs, and how many are wanted."""

import dataclasses
from typing import Any

import ray
from ray._private.state import available_resources_per_node

from warpjudge._ray.actor import THREADS, JudgeActor
from warpjudge._ray.joining import Refusal

# A node that was started with this label only builds.
ROLE_LABEL, BUILDER = "warpjudge", "build"

Node = dict[str, Any]


def living_nodes() -> list[Node]:
    return [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]


@dataclasses.dataclass
class Role:
    """The judges, or the builders."""

    builds: bool
    device: str = "cpu"
    labels: dict[str, str] = dataclasses.field(default_factory=dict)
    count: int | None = None
    jobs: int | None = None
    cores: int | None = None

    def fitting(self, nodes: list[Node]) -> list[Node]:
        return [
            node
            for node in nodes
            if (node["Labels"].get(ROLE_LABEL) == BUILDER) == self.builds
            and self.labels.items() <= node["Labels"].items()
        ]

    def room_in(self, resources: dict[str, float]) -> int:
        if self.device == "cuda":
            return int(resources.get("GPU", 0))
        return int(resources.get("CPU", 0) // self.cores) if self.cores else 0

    def room_on(self, nodes: list[Node]) -> int:
        """Without a GPU each takes as many cores as the smallest node has when one is first seen.
        That makes one for each of a cluster's like nodes."""
        fitting = self.fitting(nodes)
        if self.cores is None:
            counts = (int(node["Resources"].get("CPU", 0)) for node in fitting)
            self.cores = min(filter(None, counts), default=None)
        return sum(self.room_in(node["Resources"]) for node in fitting)

    def expected(self) -> int:
        return self.count or self.room_on(living_nodes())

    def lacking(self, nodes: list[Node], actors: int, unplaced: int) -> int:
        """Unless a count was given, only free room is asked for. A request that Ray cannot meet
        would make its autoscaler add nodes without end."""
        room = self.room_on(nodes)
        if self.count or room <= actors:
            return (self.count or actors) - actors
        free = available_resources_per_node()  # type: ignore[no-untyped-call]
        spare = sum(self.room_in(free.get(node["NodeID"], {})) for node in self.fitting(nodes))
        return min(room - actors, spare - unplaced)

    def start_actor(self) -> Any:
        on_gpu = self.device == "cuda"
        return (
            ray.remote(JudgeActor)
            .options(
                num_gpus=int(on_gpu),
                num_cpus=0 if on_gpu else self.cores or 1,
                label_selector=self.labels
                | {ROLE_LABEL: BUILDER if self.builds else f"!{BUILDER}"},
                max_restarts=-1,
                max_concurrency=THREADS,
                enable_task_events=False,  # or the head would keep a record of every line
            )
            .remote()
        )

    def arguments_on(self, node: Node | None) -> list[str]:
        """Of `warpjudge node`."""
        sharers = max(self.room_in(node["Resources"]), 1) if node else 1
        return [
            f"--device={self.device}",
            f"--sharers={sharers}",
            *(["--builds"] if self.builds else []),
            *([f"--jobs={self.jobs}"] if self.jobs else []),
        ]


def roles_for(options: dict[str, Any]) -> list[Role]:
    """The judges first."""
    labels = dict(label.split("=", 1) for label in options["labels"])
    judges = Role(False, options["device"], labels, options["judges"], options["jobs"])
    if judges.device == "auto":
        has_gpu = any(node["Resources"].get("GPU") for node in judges.fitting(living_nodes()))
        judges.device = "cuda" if has_gpu else "cpu"
    if judges.expected() == 0:
        need = "a GPU" if judges.device == "cuda" else "cores"
        raise Refusal(
            f"No node of the Ray cluster has {' and '.join([need, *options['labels']])}. "
            "To wait for one, or for the autoscaler, give --judges."
        )
    return [judges, Role(builds=True)]

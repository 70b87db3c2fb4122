"""What problems import as `kernelbench.distributed_collectives`, for a world of one process.

RANK and WORLD_SIZE are ignored, so problems with collectives take their one-process path even
when the judge runs inside someone's distributed job.
"""

import torch


def default_device() -> torch.device:
    """The device on which problems create their inputs: the first visible GPU, else the CPU."""
    return torch.device("cuda:0" if torch.cuda.is_available() else "cpu")


def is_distributed_run() -> bool:
    return False


def maybe_init_process_group() -> None:
    """Do nothing: one process needs no group."""


def get_world_size() -> int:
    return 1


def get_rank() -> int:
    return 0

"""The workspaces of networks, which are kept between calls since fresh pages cost a fault each.

All networks share them, so there are only as many as there were calls at once. Each step here is
one operation on a list or a dict, so threads need no lock, and a fork cannot inherit one.
"""

from typing import NamedTuple

import numpy as np


class Workspace(NamedTuple):
    size: int
    address: int
    memory: object


_needs: dict[int, int] = {}  # the bytes that each living network needs, by its address
_idle: list[Workspace] = []


def enrol(net: int, size: int) -> None:
    _needs[net] = size


def withdraw(net: int) -> None:
    """Frees the workspaces if they may be larger than the remaining networks need."""
    global _idle
    if _needs.pop(net, -1) > max(_needs.copy().values(), default=-1):
        _idle = []  # those that are lent out go back to the old list, and die with it


def borrow(size: int) -> tuple[Workspace, list[Workspace]]:
    """A workspace for one call, and the list to which to append it afterwards."""
    idle = _idle
    try:
        workspace = idle.pop()
        if workspace.size >= size:
            return workspace, idle
        del workspace  # before the larger one is allocated
    except IndexError:
        pass
    memory = np.empty(size, np.uint8)  # NumPy asks for huge pages
    return Workspace(size, memory.ctypes.data, memory), idle


def trim(most: int) -> None:
    """Frees those that have waited longest, until the others are within so many bytes."""
    while idle_bytes() > most:
        del _idle[:1]


def idle_bytes() -> int:
    return sum([workspace.size for workspace in _idle.copy()])

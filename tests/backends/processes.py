"""Finds the processes of one test."""

from contextlib import suppress
from pathlib import Path


def started_in(home):
    """The ids of the live processes that have this home folder, each with its working folder."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"HOME={home}".encode() in (process / "environ").read_bytes().split(b"\0"):
                found[int(process.name)] = (process / "cwd").readlink()
    return found

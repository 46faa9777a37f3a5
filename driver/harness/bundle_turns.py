"""A worker's side of a step: its messages, its turn on the device, and its repeats."""

from __future__ import annotations

import json
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from bundle_folder import Json

Result = TypeVar("Result")

#: Starts each message, since a pipeline's host calls and the tools around a worker may print too.
MARK = "@sluice "
MOST_REPEATS = 21


def send(**fields: object) -> None:
    print("\n" + MARK + json.dumps(fields), flush=True)


def wait() -> None:
    send(waits=True)
    if not sys.stdin.readline():
        sys.exit("the runner has gone")


@contextmanager
def turn() -> Iterator[None]:
    """Inside, every other worker is idle."""
    wait()
    yield
    wait()


def repeated(once: Callable[[], Result]) -> list[Result]:
    """Repeats for 0.1 seconds, and three times if that takes under a second."""
    start, results = time.monotonic(), [once()]
    while len(results) < MOST_REPEATS and time.monotonic() - start < (
        1 if len(results) < 3 else 0.1
    ):
        results.append(once())
    return results


def summary(times: list[float]) -> Json:
    return {
        "median_ms": statistics.median(times),
        "least_ms": min(times),
        "most_ms": max(times),
        "repeats": len(times),
    }

"""Times calls in turns, so that a machine's drift falls on all of them alike."""

import statistics
import time
from collections.abc import Callable

THREADS = 2
BURST_SECONDS = 0.05

Call = Callable[[], object]


def burst_ms(call: Call) -> float:
    """The median of at least three calls."""
    # Another runtime's threads spin for a while after their last call.
    time.sleep(0.03)
    times: list[float] = []
    while len(times) < 3 or sum(times) < BURST_SECONDS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def in_turns(calls: dict[str, Call], rounds: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {label: [] for label in calls}
    for _ in range(rounds):
        for label, call in calls.items():
            times[label].append(burst_ms(call))
    return times


def fastest(calls: dict[str, Call]) -> str:
    """A first round drops those that are far behind."""
    first = in_turns(calls, 1)
    near = {k: calls[k] for k, (time,) in first.items() if time < 1.5 * min(first.values())[0]}
    times = in_turns(near, 3)
    return min(times, key=lambda label: statistics.median(times[label]))

"""Runs steps as processes, side by side or in turns, and ends those that pass their deadline."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from bundle_folder import Json
from bundle_turns import MARK

Command = Sequence["str | os.PathLike[str]"]


@dataclass
class Step:
    command: Command
    #: Gets each message of a worker, and at last `status` and any `message`.
    record: Callable[[Json], None]


class Process:
    running: set[Process] = set()
    #: Set when the run is interrupted, so that nothing more starts.
    is_over = False

    def __init__(self, step: Step) -> None:
        self.step = step
        self.output: deque[str] = deque(maxlen=40)
        self.is_idle = threading.Event()
        self.was_late = False
        self.child = subprocess.Popen(
            step.command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        Process.running.add(self)
        self.reader = threading.Thread(target=self.read, daemon=True)
        self.reader.start()

    def read(self) -> None:
        assert self.child.stdout
        try:
            for data in self.child.stdout:
                line = data.decode(errors="replace")
                if not line.startswith(MARK):
                    self.output.extend([line] if line.strip() else [])
                elif "waits" in (fields := json.loads(line[len(MARK) :])):
                    self.is_idle.set()
                else:
                    self.step.record(fields)
            self.child.wait()
        finally:
            Process.running.discard(self)
            self.is_idle.set()

    def kill(self) -> None:
        if self in Process.running:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.child.pid, signal.SIGKILL)

    def wait(self, deadline: float) -> None:
        """Until it has ended, or waits for its turn."""
        if not self.is_idle.wait(max(0, deadline - time.monotonic())):
            self.was_late = True
            self.kill()
            self.reader.join(2)

    def resume(self) -> None:
        assert self.child.stdin
        self.is_idle.clear()
        if self not in Process.running:
            self.is_idle.set()
        with contextlib.suppress(BrokenPipeError):
            os.write(self.child.stdin.fileno(), b"\n")

    def finish(self, deadline: float) -> None:
        self.wait(deadline)
        if Process.is_over:
            return
        code, message = self.child.poll(), "".join(self.output)[-4000:]
        if code == 0:
            self.step.record({"status": "ok"})
        else:
            status = "out of time" if self.was_late else "failed"
            self.step.record({"status": status, "exit": code, "message": message})


def start(step: Step, deadline: float) -> Process | None:
    if Process.is_over:
        return None
    if time.monotonic() >= deadline:
        step.record({"status": "out of time"})
        return None
    try:
        return Process(step)
    except OSError as error:
        step.record({"status": "failed", "message": str(error)})
        return None


def stop_all() -> None:
    Process.is_over = True
    for process in list(Process.running):
        process.kill()


def soonest(deadline: float, seconds: float) -> float:
    return min(deadline, time.monotonic() + seconds)


def run_together(steps: list[Step], jobs: int, deadline: float, seconds_each: float) -> None:
    def run(step: Step) -> None:
        if process := start(step, deadline):
            process.finish(soonest(deadline, seconds_each))

    with ThreadPoolExecutor(jobs) as pool:
        try:
            list(pool.map(run, steps))
        except BaseException:
            stop_all()
            raise


def run_in_turns(steps: list[Step], jobs: int, deadline: float, seconds_each: float) -> None:
    """Each batch prepares together. Then each of it is timed while the others wait."""
    for first in range(0, len(steps), jobs):
        batch = [each for step in steps[first : first + jobs] if (each := start(step, deadline))]
        # A straggler must leave time for the turns of those that are ready.
        ready_by = soonest(
            deadline - min(len(batch), (deadline - time.monotonic()) / 4), seconds_each
        )
        for process in batch:
            process.wait(ready_by)
        for process in batch:
            process.resume()
            process.wait(soonest(deadline, seconds_each / 4))
        for process in batch:
            process.resume()
        done_by = soonest(deadline + 3, seconds_each / 4)
        for process in batch:
            process.finish(done_by)

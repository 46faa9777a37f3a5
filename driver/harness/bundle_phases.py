"""What a run does, in order. Each phase is given its deadline."""

from __future__ import annotations

import importlib.util
import os
import shutil
import sys
from pathlib import Path

from bundle_builds import Builds, kernels_of
from bundle_counters import counters_in, ncu_command
from bundle_folder import PEERS, RUNNER, Json, description_of
from bundle_processes import Command, Step, run_in_turns, run_together
from bundle_report import Report

SANITIZERS = ("memcheck", "initcheck", "racecheck", "synccheck")
#: ncu takes seconds to start, and profiles one process at a time.
PIPELINES_PER_PROFILE = 6


def worker(task: str, work: Path, *arguments: str) -> Command:
    return [sys.executable, RUNNER / "bundle_worker.py", task, work, *arguments]


class Phases:
    def __init__(self, report: Report, work: Path, names: list[str], gpu: Json, jobs: int) -> None:
        self.report, self.work, self.names, self.gpu, self.jobs = report, work, names, gpu, jobs
        architecture = os.environ.get("ARCH") or gpu.get("architecture", "sm_90")
        self.builds = Builds(work, architecture, not gpu)
        self.size = "timed" if gpu else "emulated"
        self.flush_bytes = str(4 * gpu.get("l2_bytes", 1024))
        #: Each process on a GPU holds a context and its arrays.
        self.gpu_jobs = max(1, min(jobs, gpu["memory_bytes"] >> 32)) if gpu else jobs
        #: How many times longer than on a GPU's machine a step may take.
        self.patience = 1 if gpu else 20

    def step(self, command: Command, *path: str) -> Step:
        self.report.add(path, {"status": "not finished"})
        return Step(command, self.report.at(*path))

    def passed(self, *path: str) -> list[str]:
        return [name for name in self.names if self.report.is_ok("pipelines", name, *path)]

    def lacks(self, phase: str, tool: str) -> bool:
        if self.gpu and shutil.which(tool):
            return False
        self.report.add(("skipped",), {phase: f"{tool} was not found" if self.gpu else "no GPU"})
        return True

    def build_pipelines(self, targets: list[str], deadline: float) -> None:
        # The longest go first, so that none is left to run alone.
        names = sorted(self.names, key=lambda name: -len(kernels_of(name)))
        steps = [
            self.step(self.builds.pipeline(name, target), "pipelines", name, target, "build")
            for name in names
            for target in targets
            if target != "opencl" or "opencl" in description_of(name)["sources"]
        ]
        run_together(steps, self.jobs, deadline, 90 * self.patience)

    def build(self, deadline: float) -> None:
        shared = [self.step(each, "shared", name) for name, each in self.builds.shared().items()]
        run_together(shared, self.jobs, deadline, 60 * self.patience)
        self.build_pipelines(["cuda", "c"] + ([] if self.gpu else ["nvcc"]), deadline)

    def check(self, deadline: float, target: str = "cuda") -> None:
        steps = [
            self.step(worker("check", self.work, name, target), "pipelines", name, target, "small")
            for name in self.passed(target, "build")
        ]
        run_together(steps, self.gpu_jobs, deadline, 30 * self.patience)

    def measure(self, deadline: float, target: str = "cuda") -> None:
        steps = [
            self.step(
                worker("measure", self.work, name, target, self.size, self.flush_bytes),
                *("pipelines", name, target, "timed"),
            )
            for name in self.passed(target, "build")
            if name in self.passed("c", "build")
        ]
        run_in_turns(steps, self.gpu_jobs, deadline, 60 * self.patience)

    def sanitize(self, deadline: float) -> None:
        if self.lacks("sanitize", "compute-sanitizer"):
            return

        def step(name: str, tool: str) -> Step:
            command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]
            check = worker("sanitize", self.work, name)
            plain = self.step(
                [*command, "--print-limit", "2", *check], "pipelines", name, "sanitizer", tool
            )

            def record(fields: Json) -> None:
                is_refused = "Device not supported" in fields.get("message", "")
                plain.record({**fields, "status": "unsupported"} if is_refused else fields)

            return Step(plain.command, record)

        steps = [step(name, tool) for tool in SANITIZERS for name in self.passed("cuda", "build")]
        run_together(steps, self.gpu_jobs, deadline, 30)

    def count(self, deadline: float) -> None:
        if self.lacks("count", "ncu"):
            return
        names = self.passed("cuda", "timed")
        for first in range(0, len(names), PIPELINES_PER_PROFILE):
            group, log = names[first : first + PIPELINES_PER_PROFILE], self.work / f"{first}.csv"
            outcome: Json = {}
            command = [*ncu_command(log), *worker("profile", self.work, self.size, *group)]
            run_together([Step(command, outcome.update)], 1, deadline, 45)
            text = log.read_text(errors="replace") if log.exists() else ""
            counters = counters_in(text)
            if not counters:
                outcome["message"] = outcome.get("message", "") + text[-2000:]
                outcome["status"] = "failed" if outcome["status"] == "ok" else outcome["status"]
            for name in group:
                own = {kernel: counters[kernel] for kernel in kernels_of(name) & set(counters)}
                self.report.add(("pipelines", name, "counters"), {**outcome, "kernels": own})

    def opencl(self, deadline: float) -> None:
        # A container often has NVIDIA's driver without the file that registers it.
        if self.gpu and not any(Path("/etc/OpenCL/vendors").glob("*nvidia*")):
            (self.work / "nvidia.icd").write_text("libnvidia-opencl.so.1\n")
            os.environ.setdefault("OCL_ICD_VENDORS", f"{self.work}/")
        found: Json = {}
        for command in (self.builds.opencl_timer(), worker("find_opencl", self.work, self.size)):
            if found.get("status", "ok") == "ok":
                run_together([Step(command, found.update)], 1, deadline, 20 * self.patience)
        if "name" not in found:
            self.report.add(("skipped",), {"opencl": found.get("message") or "no device"})
            return
        self.report.add(("machine",), {"opencl": found["name"]})
        self.build_pipelines(["opencl"], deadline)
        self.check(deadline, "opencl")
        self.measure(deadline, "opencl")

    def peers(self, deadline: float) -> None:
        if not PEERS.is_dir():
            return
        libraries = [
            self.step(self.builds.peer_library(source), "peer_libraries", source.stem)
            for source in PEERS.glob("*.cu")
        ]
        run_together(libraries, self.jobs, deadline, 40 * self.patience)
        if importlib.util.find_spec("torch") is None:
            self.report.add(("skipped",), {"peers": "PyTorch was not found"})
            return
        # Each process would otherwise start a compiler for each core.
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
        steps = [
            self.step(
                worker("time_peers", self.work, name, self.size, self.flush_bytes),
                *("pipelines", name, "peers"),
            )
            for name in self.passed("c", "build")
        ]
        run_in_turns(steps, self.gpu_jobs, deadline, 60 * self.patience)

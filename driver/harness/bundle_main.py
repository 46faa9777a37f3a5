"""Checks and times the pipelines of this folder on a GPU. With none, it emulates small sizes."""

from __future__ import annotations

import argparse
import importlib.metadata
import math
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

from bundle_folder import TOP, Json, description_of, pipeline_names
from bundle_phases import Phases, worker
from bundle_processes import Step, run_together, stop_all
from bundle_report import Report

#: A phase may take its share of the time that is left. What it does not use goes to the later ones.
SHARES = {"build": 3, "check": 1, "measure": 3, "sanitize": 5, "count": 3, "opencl": 3, "peers": 9}
#: A fault in one of these is not the generated code's.
ASIDES = {"peers", "peer_libraries", "counters"}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("run.sh", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=TOP, help="for report.json")
    parser.add_argument("--minutes", type=float, help="the deadline; 9 on a GPU, and else none")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--only", nargs="+", choices=pipeline_names(), metavar="PIPELINE")
    parser.add_argument("--skip", nargs="+", choices=list(SHARES)[1:], default=[])
    options = parser.parse_args()
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    return options


def describe(report: Report, names: list[str], gpu: Json) -> None:
    nvcc = subprocess.run(["nvcc", "--version"], capture_output=True, text=True).stdout
    torch = [each.version for each in importlib.metadata.distributions(name="torch")]
    machine = {"gpu": gpu or None, "nvcc": nvcc.strip().rpartition("\n")[2]}
    report.add((), {"finished": False, "emulated": not gpu})
    report.add(("machine",), {**machine, "torch": torch[0] if torch else None})
    for name in names:
        description = description_of(name)
        call = description["timed" if gpu else "emulated"]
        fields = {"sizes": call["sizes"], "array_bytes": call["array_bytes"]}
        if gpu:
            fields["exceeds_l2"] = call["array_bytes"] > gpu["l2_bytes"]
            fields["plan"] = description.get("plan")
        report.add(("pipelines", name), fields)


def run(options: argparse.Namespace, report: Report, work: Path, start: float) -> None:
    gpu: Json = {}
    run_together([Step(worker("find_gpu", work), gpu.update)], 1, math.inf, 60)
    if gpu.pop("status") != "ok":
        sys.exit(f"the GPU's driver does not answer\n{gpu.get('message')}")
    print(gpu.get("name", "There is no GPU, so this run is emulated at small sizes."), flush=True)
    names = options.only or pipeline_names()
    describe(report, names, gpu)
    minutes = options.minutes if options.minutes is not None else 9 if gpu else math.inf
    phases = Phases(report, work, names, gpu, options.jobs)
    shares = {phase: share for phase, share in SHARES.items() if phase not in options.skip}
    report.add(("skipped",), dict.fromkeys(options.skip, "--skip"))
    for phase, share in list(shares.items()):
        began = time.monotonic()
        try:
            getattr(phases, phase)(
                began + (start + 60 * minutes - began) * share / sum(shares.values())
            )
        except Exception:
            report.add(("runner", phase), {"status": "failed", "message": traceback.format_exc()})
        del shares[phase]
        report.add(("phase_seconds",), {phase: round(time.monotonic() - began, 1)})
        print(f"{phase}: {time.monotonic() - began:.0f} s", flush=True)


def main() -> int:
    start, options = time.monotonic(), parse_options()
    if not shutil.which("nvcc"):
        print("nvcc was not found; install the CUDA toolkit", file=sys.stderr)
        return 3
    report = Report(options.folder / "report.json")
    try:
        options.folder.mkdir(parents=True, exist_ok=True)
        report.add((), {"finished": False})
    except OSError as error:
        sys.exit(f"cannot write {report.path}: {error.strerror}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Workers that wait for their turn must leave the cores to the one that has it.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    is_complete = False
    with tempfile.TemporaryDirectory(prefix="sluice-bundle-") as work:
        try:
            run(options, report, Path(work), start)
            is_complete = True
        except KeyboardInterrupt:
            print("Interrupted.", file=sys.stderr)
        finally:
            stop_all()
            report.finish(time.monotonic() - start, is_complete)
    for path, node in report.faults():
        print(f"{'.'.join(path)} failed:\n{node.get('message', '')}", file=sys.stderr)
    print(report.table())
    times = "" if report.data.get("emulated") is False else " Its times say nothing of a GPU."
    print(f"Steps: {report.data['steps']}. Wrote {report.path}.{times}")
    is_checked = all(
        report.is_ok("pipelines", name, "cuda", step)
        for name in report.get("pipelines")
        for phase, step in (("check", "small"), ("measure", "timed"))
        if phase not in options.skip
    )
    has_faults = any(ASIDES.isdisjoint(path[0:3:2]) for path, _ in report.faults())
    return 0 if is_complete and is_checked and not has_faults else 1


if __name__ == "__main__":
    sys.exit(main())

"""The commands that build a bundle's shared libraries."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from pathlib import Path

from bundle_folder import OPENCL, RUNNER, TOP, description_of, library_of
from bundle_processes import Command

LAUNCH = re.compile(r"(?P<start>\bsl_cuda_launch\(\s*\w+,\s*)(?P<kernel>\w+)")
CC = [*shlex.split(os.environ.get("CC") or "cc"), "-fPIC", "-I", str(RUNNER)]
CXX = [*shlex.split(os.environ.get("CXX") or "c++"), "-fPIC", "-I", str(RUNNER)]
#: A pipeline may be named as something in the C library is.
OWN_SYMBOLS = ["-Xlinker", "-Bsymbolic"]
#: A misaligned access traps, as it does on a GPU.
EMULATOR_FLAGS = [
    "-O1", "-U_FORTIFY_SOURCE", "-fsanitize=alignment", "-fsanitize-undefined-trap-on-error",
    "-isystem", str(RUNNER / "emulator"),
]  # fmt: skip


def kernels_of(name: str) -> set[str]:
    source = TOP / name / description_of(name)["sources"]["cuda"]
    return {launch["kernel"] for launch in LAUNCH.finditer(source.read_text(encoding="utf-8"))}


def as_c(paths: list[Path]) -> list[str]:
    """For g++, which applies -x to only one file."""
    return [word for path in paths for word in ("-x", "c", str(path), "-x", "none")]


class Builds:
    def __init__(self, work: Path, architecture: str, is_emulated: bool) -> None:
        self.work, self.is_emulated = work, is_emulated
        self.nvcc = [
            "nvcc",
            "-O3",
            f"-arch={architecture}",
            "-Xcompiler",
            "-fPIC",
            "-I",
            str(RUNNER),
        ]
        # PyPI's nvcc does not look where its own libraries are.
        self.nvcc += ["-L", str(Path(shutil.which("nvcc") or "").resolve().parent.parent / "lib")]
        self.opencl = [
            "-I",
            str(OPENCL),
            f"-L{OPENCL}",
            f"-Wl,-rpath,{OPENCL}",
            "-l:libOpenCL.so.1",
        ]

    def with_timed_launches(self, source: Path, copy: Path) -> Path:
        named = r'\g<start>sl_timed_kernel("\g<kernel>", \g<kernel>)'
        text = LAUNCH.sub(named, source.read_text(encoding="utf-8"))
        copy.write_text(f'#include "bundle_timed_launch.h"\n#line 1\n{text}', encoding="utf-8")
        return copy

    def shared(self) -> dict[str, Command]:
        """What the pipelines are linked with."""
        work, timer = self.work, RUNNER / "bundle_timer.cu"
        support: Command = [RUNNER / "bundle_support.c", "-o", work / "support.so", "-lm"]
        commands: dict[str, Command] = {
            "support": [*CC, "-O2", "-fopenmp", "-shared", *support],
            "timer": [*self.nvcc, "-c", timer, "-o", work / "timer.o"],
        }
        if self.is_emulated:
            emulator = RUNNER / "emulator" / "cuda_emulator.c"
            events = ["-include", "bundle_emulated_events.h"]
            commands["emulator"] = [*CC, *EMULATOR_FLAGS, "-c", emulator, "-o", work / "emulator.o"]
            compiler = [*CXX, *EMULATOR_FLAGS, *events, "-x", "c++"]
            commands["emulated timer"] = [*compiler, "-c", timer, "-o", work / "emulated_timer.o"]
        return commands

    def opencl_timer(self) -> Command:
        timer = RUNNER / "bundle_timer_opencl.c"
        return [*CC, "-shared", timer, "-o", self.work / "opencl_timer.so", *self.opencl]

    def peer_library(self, source: Path) -> Command:
        return [*self.nvcc, "-shared", source, "-o", self.work / f"{source.stem}.so"]

    def pipeline(self, name: str, target: str) -> Command:
        """`target` is c, opencl or cuda, or nvcc for a build that is not run."""
        folder, work = TOP / name, self.work
        sources = description_of(name)["sources"]
        source = folder / sources["cuda" if target == "nvcc" else target]
        glue = [folder / each for each in sources["glue"]]
        search: Command = ["-I", folder]
        library: Command = [*OWN_SYMBOLS, "-shared", "-o", library_of(work, name, target), "-lm"]
        if target == "c":
            speed = ["-O1"] if self.is_emulated else ["-O3", "-march=native"]
            return [*CC, *speed, "-fopenmp", *search, source, *glue, *library]
        if target == "opencl":
            hook = "-DclEnqueueNDRangeKernel=sl_timed_enqueue"
            timer = work / "opencl_timer.so"
            return [*CC, "-O1", hook, *search, source, *glue, timer, *library, *self.opencl]
        if target == "cuda" and self.is_emulated:
            copy = self.with_timed_launches(source, work / f"{name}.cpp")
            objects = [work / "emulator.o", work / "emulated_timer.o"]
            return [*CXX, *EMULATOR_FLAGS, *search, copy, *as_c(glue), *objects, *library]
        copy = self.with_timed_launches(source, work / f"{name}.cu")
        return [*self.nvcc, *search, copy, *glue, work / "timer.o", *library]

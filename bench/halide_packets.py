"""Runs Halide's Hexagon code under QEMU, with the harness and the counter of `sluice run`."""

import os
import struct
import subprocess
from pathlib import Path

import halide as hl
import numpy as np

from sluice_command import ROOT, Array

TARGET = "hexagon-32-noos-hvx-hvx_v66-no_runtime-no_asserts-no_bounds_query"
HARNESS = ROOT / "driver" / "harness"
INCLUDES = [f"-I{HARNESS}", f"-I{ROOT / 'runtime_headers'}"]
CLANG = (
    "clang-19 --target=hexagon-unknown-linux-musl -mv66 -mhvx -mhvx-length=128b -O2"
    " -ffreestanding -nostdlib -nostdlibinc"
).split()
# The object keeps unused parts of Halide's runtime, which need the SDK.
LINK_FLAGS = ["-static", "-fuse-ld=lld", "-Wl,--gc-sections"]


def encoded(array: Array) -> bytes:
    """As halide_caller.c reads it, with the innermost axis first."""
    numbers = [array.nbytes, array.ndim, *reversed(array.shape)]
    return struct.pack(f"<{len(numbers)}i", *numbers) + array.tobytes()


class Emulator:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # HalideRuntime.h includes it, and there is no C library.
        (folder / "string.h").write_text('#include "hexagon_library.h"\n')
        includes = [*INCLUDES, "-I.", f"-I{hl.install_dir()}/include"]
        sources = [HARNESS / "hexagon_system.c", HARNESS / "hexagon_arithmetic.c"]
        sources.append(ROOT / "bench" / "halide_caller.c")
        self.objects = [f"{source.stem}.o" for source in sources]
        self._run(*CLANG, *includes, "-c", *sources)
        plugin = ["-O1", "-shared", "-fPIC", f"{HARNESS}/packet_counter.c", "-o", "counter.so"]
        self._run(*os.environ.get("CC", "cc").split(), *INCLUDES, *plugin)

    def call(
        self, output: hl.Func, parameters: list[hl.ImageParam], inputs: list[Array], like: Array
    ) -> tuple[Array, int]:
        """The output, which has the shape and type of `like`, and the packets inside the call."""
        target = hl.Target(TARGET)
        output.compile_to_object(str(self.folder / "pipeline.o"), parameters, "pipeline", target)
        self._run(*CLANG, *LINK_FLAGS, "pipeline.o", *self.objects, "-o", "pipeline")
        arrays = [*inputs, np.zeros_like(like)]
        ran = subprocess.run(
            ["qemu-hexagon", "-plugin", "file=./counter.so", "pipeline"],
            input=struct.pack("<i", len(arrays)) + b"".join(map(encoded, arrays)),
            cwd=self.folder,
            check=True,
            capture_output=True,
        )
        packets = int(ran.stderr.removeprefix(b"packets "))
        return np.frombuffer(ran.stdout, like.dtype).reshape(like.shape), packets

    def _run(self, *command: str | Path) -> None:
        subprocess.run(command, check=True, cwd=self.folder)

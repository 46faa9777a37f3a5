"""Builds a pipeline's `c` output as users would, and calls it in this process."""

import ctypes
import re
import subprocess
from functools import partial
from pathlib import Path

import numpy as np

from sluice_command import file_of, sluice
from timing import Call
from workloads import Workload

COMPILERS = {"GCC": "gcc", "Clang": "clang-19"}
FLAGS = ["-O3", "-march=native", "-fopenmp"]


def build(pipe: Path, compiler: str, folder: Path) -> ctypes.CDLL:
    name = pipe.stem
    sluice("compile", pipe, "--target", "c", "-o", folder)
    # The runtime is header-only, so Python needs a function of its own to get a context.
    (folder / "context.c").write_text(
        '#include "sluice.h"\nvoid *context(void) { return sl_context_create(); }\n'
    )
    library = folder / f"{name}_{compiler}.so"
    sources = [f"{name}.c", "context.c", "-lm"]
    command = [compiler, *FLAGS, "-shared", "-fPIC", "-Wl,-Bsymbolic", *sources]
    subprocess.run([*command, "-o", library], check=True, cwd=folder)
    return ctypes.CDLL(str(library))


def host_parameters(name: str, folder: Path) -> list[str]:
    """The names after the context in the prototype of `NAME_host`."""
    prototype = (folder / f"{name}.h").read_text().split(f" {name}_host(")[1].split(";")[0]
    return re.findall(r"(\w+)[,)]", prototype)[1:]


def sluice_call(example: str | Path, compiler: str, work: Workload, folder: Path) -> Call:
    pipe = file_of(example)
    name = pipe.stem
    library = build(pipe, compiler, folder)
    library.context.restype = ctypes.c_void_p
    arguments: list[object] = [ctypes.c_void_p(library.context())]
    for parameter in host_parameters(name, folder):
        value = work.inputs.get(parameter, work.output)
        if parameter in work.sizes:
            arguments.append(work.sizes[parameter])
        elif isinstance(value, np.ndarray):
            arguments.append(ctypes.c_void_p(value.ctypes.data))
        else:
            arguments.append(
                ctypes.c_float(float(value)) if isinstance(value, np.float32) else value.item()
            )
    return partial(library[f"{name}_host"], *arguments)

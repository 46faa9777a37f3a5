"""Calls a pipeline that has been built as a shared library."""

from __future__ import annotations

import ctypes
import os
import time
from ctypes import c_int64, c_void_p
from pathlib import Path

from bundle_arrays import Argument, Block, Wrong
from bundle_folder import TOP, Json, description_of, library_of

#: Results that take longer than this are kept for the next process.
SLOW_ORACLE_SECONDS = 2


class Pipeline:
    def __init__(self, work: Path, name: str) -> None:
        self.work, self.name = work, name
        self.description = description_of(name)
        self.support = ctypes.CDLL(str(work / "support.so"))
        for function in ("context_create", "wrap", "host_overwrite", "device_read"):
            getattr(self.support, f"sl_bundle_{function}").restype = c_void_p
        self.support.sl_bundle_error.restype = ctypes.c_char_p

    def library(self, target: str) -> ctypes.CDLL:
        library = ctypes.CDLL(str(library_of(self.work, self.name, target)))
        library.sl_harness_prepare()
        return library

    def arguments(self, call: Json) -> list[Argument]:
        pairs = zip(self.description["parameters"], call["arguments"], strict=True)
        return [Argument(self.support, parameter, place) for parameter, place in pairs]

    def check_stored_calls(self, target: str) -> Json:
        library, stored = self.library(target), (TOP / self.name / "calls.bin").read_bytes()
        # A GPU's driver takes about a second to open an OpenCL context and build a program.
        context = self.support.sl_bundle_context_create() if target == "opencl" else None
        for each in self.description["calls"]:
            arguments = self.arguments(each)
            for argument in arguments:
                argument.load(stored)
            call = Call(self.support, library, arguments, context)
            call.run()
            call.check("ref")
            call.close()
        self.support.sl_bundle_context_destroy(c_void_p(context))
        return {"calls": len(self.description["calls"])}

    def seeded(self, size: str) -> list[Argument]:
        """`size` is "timed", "sanitized" or "emulated"."""
        arguments = self.arguments(self.description[size])
        for number, argument in enumerate(arguments):
            argument.seed(self.description["seed"] * len(arguments) + number)
        return arguments

    def solved(self, size: str) -> list[Argument]:
        """The same, with the results of the pipeline's code for `c`."""
        arguments = self.seeded(size)
        outputs = [argument for argument in arguments if argument.parameter["output"]]
        kept = self.work / f"{self.name}.results"
        if kept.exists():
            with kept.open("rb") as file:
                for output in outputs:
                    output.expected = Block(output.size, file.read(output.size))
            return arguments
        call = Call(self.support, self.library("c"), arguments)
        start = time.monotonic()
        call.run()
        is_slow = time.monotonic() - start > SLOW_ORACLE_SECONDS
        call.close()
        results = [b for a, b in zip(arguments, call.blocks, strict=True) if a in outputs]
        for output, block in zip(outputs, results, strict=True):
            output.expected = block
        if is_slow:
            aside = kept.with_suffix(f".{os.getpid()}")
            with aside.open("wb") as file:
                file.writelines(memoryview(block.memory)[: block.size] for block in results)
            aside.replace(kept)
        return arguments


class Call:
    """Buffers over copies of the arguments, in a context of their own unless one is given."""

    def __init__(
        self,
        support: ctypes.CDLL,
        library: ctypes.CDLL,
        arguments: list[Argument],
        context: int | None = None,
    ) -> None:
        self.support, self.library, self.arguments = support, library, arguments
        self.owns_context = context is None
        self.context = c_void_p(context or support.sl_bundle_context_create())
        self.blocks = [Block(argument.size) for argument in arguments]
        self.values = (c_void_p * len(arguments))(*(block.address for block in self.blocks))
        #: What bundle_timer.h needs to make the call.
        self.entry = (library.sl_harness_call, self.context, self.values)
        self.buffers: dict[int, c_void_p] = {}
        for i, argument in enumerate(arguments):
            argument.reset(self.blocks[i])
            if argument.parameter["passed_as"] == "buffer":
                self.values[i] = self.wrap(i)

    def require(self, status: int) -> None:
        if status != 0:
            raise Wrong(self.support.sl_bundle_error(self.context).decode(errors="replace"))

    def wrap(self, i: int) -> c_void_p:
        argument = self.arguments[i]
        numbers = c_int64 * len(argument.shape)
        strides = argument.place.get("strides")
        buffer = self.support.sl_bundle_wrap(
            self.context,
            c_void_p(self.blocks[i].address + argument.place.get("offset", 0)),
            argument.type,
            len(argument.shape),
            numbers(*argument.shape),
            numbers(*strides) if strides else None,
        )
        self.require(buffer is None)
        self.buffers[i] = c_void_p(buffer)
        return self.buffers[i]

    def attach_members(self) -> None:
        """Keeps a record's arrays on the device from call to call."""
        for i, argument in enumerate(self.arguments):
            if argument.parameter["passed_as"] == "member" and argument.parameter["used"]:
                self.require(self.support.sl_bundle_attach(self.wrap(i)))

    def run(self) -> None:
        self.require(self.library.sl_harness_call(self.context, self.values))
        self.require(self.support.sl_bundle_sync(self.context))

    def restore_inputs(self) -> None:
        """Undoes what a call did to each `inout`, on the device too."""
        for i, argument in enumerate(self.arguments):
            if not (argument.parameter["input"] and argument.parameter["output"]):
                continue
            buffer = self.buffers.get(i) if argument.size else None
            if buffer:
                self.require(self.support.sl_bundle_host_overwrite(buffer) is None)
            argument.reset(self.blocks[i])
            if buffer:
                self.require(self.support.sl_bundle_device_read(buffer) is None)
        self.require(self.support.sl_bundle_sync(self.context))

    def counts(self) -> dict[str, int]:
        counts = (c_int64 * 3)()
        self.support.sl_bundle_counts(self.context, counts)
        return dict(zip(("launches", "to_device_bytes", "to_host_bytes"), counts, strict=True))

    def download(self) -> None:
        for buffer in self.buffers.values():
            self.require(self.support.sl_bundle_update_host(buffer))

    def check(self, oracle: str) -> Json:
        self.download()
        return {
            argument.name: argument.compare(block.address, oracle)
            for argument, block in zip(self.arguments, self.blocks, strict=True)
            if argument.expected
        }

    def close(self) -> None:
        for buffer in self.buffers.values():
            self.support.sl_bundle_release(buffer)
        if self.owns_context:
            self.support.sl_bundle_context_destroy(self.context)

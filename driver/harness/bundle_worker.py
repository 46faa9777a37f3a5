"""The processes that touch a device, so that a crash or a hang loses only its own step.

bundle_worker.py TASK WORK_FOLDER ARGUMENT...
"""

from __future__ import annotations

import ctypes
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable
from ctypes import byref, c_char_p, c_double, c_int, c_int64, c_size_t
from pathlib import Path

from bundle_arrays import Wrong
from bundle_calls import Call, Pipeline
from bundle_folder import Json
from bundle_turns import repeated, send, summary, turn


def find_gpu(_: Path) -> None:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return
    device, version, memory = c_int(), c_int(), c_size_t()
    if driver.cuInit(0) != 0 or driver.cuDeviceGet(byref(device), 0) != 0:
        return

    def attribute(number: int) -> int:
        value = c_int()
        driver.cuDeviceGetAttribute(byref(value), number, device)
        return value.value

    name = ctypes.create_string_buffer(256)
    driver.cuDeviceGetName(name, len(name), device)
    driver.cuDeviceTotalMem_v2(byref(memory), device)
    driver.cuDriverGetVersion(byref(version))
    # The numbers are those of CUdevice_attribute.
    send(
        name=name.value.decode(),
        architecture=f"sm_{attribute(75)}{attribute(76)}",
        multiprocessors=attribute(16),
        l2_bytes=attribute(38),
        memory_bytes=memory.value,
        driver=version.value,
    )


def find_opencl(work: Path, size: str) -> None:
    library = ctypes.CDLL(str(work / "opencl_timer.so"))
    library.sl_timer_device.restype = c_char_p
    if name := library.sl_timer_device(ctypes.c_bool(size == "timed")):
        send(name=name.decode())


def check(work: Path, name: str, target: str) -> None:
    send(**Pipeline(work, name).check_stored_calls(target))


def sanitize(work: Path, name: str) -> None:
    pipeline = Pipeline(work, name)
    pipeline.check_stored_calls("cuda")
    call = Call(pipeline.support, pipeline.library("cuda"), pipeline.seeded("sanitized"))
    call.run()
    # initcheck sees an output that was never written when it is copied back.
    call.download()
    call.close()


def time_kernels(call: Call) -> Json:
    """For each kernel, the median over calls of the time that all its launches take."""

    def once() -> dict[str, list[float]]:
        launches = defaultdict(list)
        report = ctypes.CFUNCTYPE(None, c_char_p, c_double)(
            lambda kernel, ms: launches[kernel.decode()].append(ms)
        )
        call.restore_inputs()
        call.require(call.library.sl_timer_kernels(*call.entry, report))
        return launches

    calls = repeated(once)
    return {
        kernel: {
            "launches": len(times),
            "first_ms": statistics.median(each[kernel][0] for each in calls if each[kernel]),
            **summary([sum(each[kernel]) for each in calls]),
        }
        for kernel, times in calls[0].items()
    }


def time_calls(call: Call) -> Json:
    def once() -> tuple[float, Json]:
        call.restore_inputs()
        ms, before = c_double(), call.counts()
        call.require(call.library.sl_timer_call(*call.entry, byref(ms)))
        return ms.value, {key: count - before[key] for key, count in call.counts().items()}

    calls = repeated(once)
    return {**summary([ms for ms, _ in calls]), **calls[-1][1]}


def time_copy(call: Call) -> Json:
    """It reads and writes as many bytes as the pipeline must."""
    moved = sum(
        each.size * (each.parameter["input"] + each.parameter["output"])
        for each in call.arguments
        if each.parameter["used"]
    )
    times = (c_double * 11)()
    call.require(
        call.library.sl_timer_copies(call.context, c_size_t(moved // 2 + 1), len(times), times)
    )
    return {"bytes_moved": moved, **summary(list(times))}


def measure(work: Path, name: str, target: str, size: str, flush_bytes: str) -> None:
    pipeline = Pipeline(work, name)
    call = Call(pipeline.support, pipeline.library(target), pipeline.solved(size))
    call.require(call.library.sl_timer_open(call.context, c_int64(int(flush_bytes))))
    call.attach_members()
    call.run()
    send(results=call.check("c"))
    with turn():
        send(call=time_calls(call))
        if target == "cuda":
            send(copy=time_copy(call))
        send(kernels=time_kernels(call))
    # An input that was not restored would show here.
    call.check("c")
    call.close()


def profile(work: Path, size: str, *names: str) -> None:
    """Turns the profiler on for the first launch of each kernel."""
    driver = ctypes.CDLL("libcuda.so.1")
    seen: set[bytes] = set()
    is_on = False

    def watch(kernel: bytes | None) -> None:
        nonlocal is_on
        if is_on:
            driver.cuProfilerStop()
        is_on = kernel is not None and kernel not in seen
        if kernel and is_on:
            seen.add(kernel)
            driver.cuProfilerStart()

    watcher = ctypes.CFUNCTYPE(None, c_char_p)(watch)
    for name in names:
        pipeline = Pipeline(work, name)
        call = Call(pipeline.support, pipeline.library("cuda"), pipeline.seeded(size))
        call.library.sl_timer_watch(watcher)
        call.run()
        call.close()


def time_peers(work: Path, name: str, size: str, flush_bytes: str) -> None:
    # Only this task needs PyTorch, which takes seconds to load.
    from bundle_peers import measure_peers

    measure_peers(Pipeline(work, name), size, int(flush_bytes))


if __name__ == "__main__":
    tasks: list[Callable[..., None]] = [
        find_gpu, find_opencl, check, sanitize, measure, profile, time_peers,
    ]  # fmt: skip
    try:
        {task.__name__: task for task in tasks}[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
    except Wrong as wrong:
        sys.exit(str(wrong))

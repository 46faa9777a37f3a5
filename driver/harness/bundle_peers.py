"""Checks and times the same job in PyTorch, as peers.d/peers.py does it.

There, `PEERS[pipeline][label]` is a function of inputs and sizes by name, with `_` for a member's
dot. It returns the outputs in order, and may change an `inout`.
"""

from __future__ import annotations

import ctypes
import importlib
import inspect
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import torch

from bundle_arrays import Argument, Wrong
from bundle_calls import Pipeline
from bundle_folder import PEERS, Json
from bundle_turns import repeated, send, summary, turn

#: PyTorch has few operations on the wider unsigned types, so they go as their signed bits.
DTYPES = {
    "bool": torch.bool, "u8": torch.uint8, "i8": torch.int8, "u16": torch.int16,
    "i16": torch.int16, "u32": torch.int32, "i32": torch.int32, "u64": torch.int64,
    "i64": torch.int64, "f16": torch.float16, "f32": torch.float32, "f64": torch.float64,
}  # fmt: skip
#: A peer may use another algorithm, such as Winograd's, and so round more.
SLACK = 10


def value_of(argument: Argument, device: str) -> Any:  # noqa: ANN401
    assert argument.before
    if not argument.shape:
        return argument.value_at(argument.before.address)
    tensor = torch.empty(argument.shape, dtype=DTYPES[argument.parameter["type"]])
    ctypes.memmove(tensor.data_ptr(), argument.before.address, argument.size)
    return tensor.to(device)


def check(results: Any, outputs: list[Argument]) -> None:  # noqa: ANN401
    results = results if isinstance(results, tuple) else (results,)
    for output, result in zip(outputs, results, strict=True):
        dtype = DTYPES[output.parameter["type"]]
        tensor = result.cpu() if torch.is_tensor(result) else torch.tensor(result, dtype=dtype)
        if tensor.dtype != dtype or list(tensor.shape) != output.shape:
            raise Wrong(f"{output.name} is {tensor.dtype}{list(tensor.shape)}")
        tensor = tensor.contiguous()
        output.compare(tensor.data_ptr(), "c", SLACK)


def timed(run: Callable[[], object], ballast: torch.Tensor) -> float:
    # One pass flushes L2. The others keep the GPU busy while Python enqueues the work.
    for _ in range(4):
        ballast.sum()
    if not ballast.is_cuda:
        began = time.perf_counter()
        run()
        return (time.perf_counter() - began) * 1e3
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    run()
    stop.record()
    stop.synchronize()
    return float(start.elapsed_time(stop))


def measure_peers(pipeline: Pipeline, size: str, flush_bytes: int) -> None:
    device = "cuda" if size == "timed" else "cpu"
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    os.environ["SLUICE_PEER_LIBRARIES"] = str(pipeline.work)
    sys.path.insert(0, str(PEERS))
    peers = importlib.import_module("peers").PEERS.get(pipeline.name, {})

    arguments = pipeline.solved(size)
    outputs = [each for each in arguments if each.parameter["output"]]
    changed = {each.name.replace(".", "_") for each in outputs if each.shape}
    values = dict(pipeline.description[size]["sizes"])
    for each in arguments:
        if each.parameter["input"] and each.parameter["used"]:
            values[each.name.replace(".", "_")] = value_of(each, device)
    ballast = torch.zeros(flush_bytes // 4, device=device)

    def with_fresh_inputs(peer: Callable[..., object]) -> Callable[[], object]:
        names = inspect.signature(peer).parameters
        given = [values[name].clone() if name in changed else values[name] for name in names]
        return lambda: peer(*given)

    report: Json = {}
    for label, peer in peers.items():
        try:
            check(with_fresh_inputs(peer)(), outputs)
            report[label] = {"status": "ok"}
        except Exception as error:
            lacks_gpu = isinstance(error, NotImplementedError) and device == "cpu"
            status = "needs a GPU" if lacks_gpu else "failed"
            report[label] = {"status": status, "message": f"{error}"[-2000:]}
        send(**report)
    if ballast.is_cuda:
        torch.cuda.synchronize()
    with turn():
        for label, peer in peers.items():
            if report[label]["status"] == "ok":
                times = repeated(lambda peer=peer: timed(with_fresh_inputs(peer), ballast))  # type: ignore[misc]
                report[label].update(summary(times))
                send(**report)

"""Compiles a Halide algorithm under each hand schedule and each autoscheduler."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import halide as hl
import numpy as np

import halide_applications
import halide_extras
import halide_stencils
from halide_algorithm import Algorithm
from timing import THREADS, Call
from workloads import Workload, aligned

AUTOSCHEDULERS = ["Adams2019", "Mullapudi2016"]


def builder_of(name: str) -> Callable[[], Algorithm]:
    modules = halide_stencils, halide_applications, halide_extras
    (module,) = (each for each in modules if hasattr(each, name))
    build: Callable[[], Algorithm] = getattr(module, name)
    return build


def arguments_of(work: Workload) -> list[object]:
    if work.initial is not None:
        return [work.output, work.inputs["rate"]]
    return list(work.inputs.values())


def call_of(algorithm: Algorithm, work: Workload) -> Call:
    function = algorithm.output.compile_to_callable(algorithm.parameters)
    first, *rest = (
        hl.Buffer(value) if isinstance(value, np.ndarray) else np.array(value).item()
        for value in arguments_of(work)
    )
    if work.initial is None:
        return partial(function, first, *rest, hl.Buffer(work.output))
    other = hl.Buffer(aligned(work.output))

    def take_steps() -> None:
        for _ in range(int(work.inputs["steps"]) // 2):
            function(first, *rest, other)
            function(other, *rest, first)

    return take_steps


def hand_scheduled(name: str, work: Workload) -> dict[str, Call]:
    calls = {}
    for label in builder_of(name)().schedules:
        algorithm = builder_of(name)()
        algorithm.schedules[label]()
        calls[label] = call_of(algorithm, work)
    return calls


def autoscheduled(name: str, work: Workload) -> dict[str, Call]:
    calls = {}
    for scheduler in AUTOSCHEDULERS:
        (plugin,) = Path(hl.install_dir()).glob(f"lib*/libautoschedule_{scheduler.lower()}.so")
        hl.load_plugin(str(plugin))
        algorithm = builder_of(name)()
        for parameter, value in zip(algorithm.parameters, arguments_of(work), strict=True):
            if isinstance(value, np.ndarray):
                parameter.set_estimates([(0, extent) for extent in value.shape[::-1]])
            else:
                parameter.set_estimate(np.array(value).item())
        algorithm.output.set_estimates([(0, extent) for extent in work.output.shape[::-1]])
        options = hl.AutoschedulerParams(scheduler, {"parallelism": str(THREADS)})
        try:
            hl.Pipeline(algorithm.output).apply_autoscheduler(hl.get_host_target(), options)
            call = call_of(algorithm, work)
            call()  # Some schedules fail only when they run.
            calls[scheduler] = call
        except hl.HalideError as error:
            print(f"  {scheduler} gives up: {str(error).strip().splitlines()[0]}")
    return calls

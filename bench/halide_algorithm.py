"""What the Halide pipelines share: their form, and the commonest hand schedule."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import halide as hl

BYTE, WORD, FLOAT = hl.UInt(8), hl.UInt(16), hl.Float(32)
GUARD = hl.TailStrategy.GuardWithIf

x, y, z, c = hl.Var("x"), hl.Var("y"), hl.Var("z"), hl.Var("c")
xi, yi, tile, strip = hl.Var("xi"), hl.Var("yi"), hl.Var("tile"), hl.Var("strip")

Schedules = dict[str, Callable[[], object]]


@dataclass
class Algorithm:
    parameters: list[hl.ImageParam | hl.Param]
    output: hl.Func
    #: Calling one schedules the algorithm by hand.
    schedules: Schedules


def lanes(element: hl.Type) -> int:
    return int(hl.get_host_target().natural_vector_size(element))


def stage(value: hl.Expr | tuple[hl.Expr, ...], *axes: hl.Var) -> hl.Func:
    func = hl.Func()
    func[axes or (x, y)] = value
    return func


def total(terms: Iterable[hl.Expr]) -> hl.Expr:
    return reduce(add, terms)


def image(element: hl.Type, rank: int = 2) -> tuple[hl.ImageParam, hl.Func]:
    """An input, and the same with its edges repeated."""
    source = hl.ImageParam(element, rank)
    for axis in range(rank):
        source.dim(axis).set_min(0)
    return source, hl.BoundaryConditions.repeat_edge(source)


def choices(label: str, schedule: Callable[..., object], values: Iterable[object]) -> Schedules:
    return {label.format(value): partial(schedule, value) for value in values}


def slide(output: hl.Func, kept: list[hl.Func], width: int, height: int) -> None:
    """Parallel strips with sliding windows, as in Halide's own blur and harris applications."""
    output.split(y, strip, y, height).parallel(strip).vectorize(x, width)
    for func in kept:
        func.store_at(output, strip).compute_at(output, y).vectorize(func.args()[0], width)


def sliding(output: hl.Func, stagings: dict[str, list[hl.Func]], width: int) -> Schedules:
    return {
        f"strips of {height}, {label}": partial(slide, output, kept, width, height)
        for label, kept in stagings.items()
        for height in (32, 128)
    }

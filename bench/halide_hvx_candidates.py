"""What Halide tries for each example: the usual form first, then the best of a wider search."""

from collections.abc import Callable
from functools import partial

import halide_hvx_pipelines as pipelines
from halide_hvx_pipelines import Pipeline
from halide_hvx_schedules import Border, Schedule

Candidates = dict[str, Callable[[], Pipeline]]


def each(build: Callable[[Schedule], Pipeline], *schedules: Schedule, form: str = "") -> Candidates:
    suffix = f", {form}" if form else ""
    return {f"{schedule}{suffix}": partial(build, schedule) for schedule in schedules}


registers = partial(Schedule, Border.REGISTERS)
padded_input = partial(Schedule, Border.PADDED_INPUT)
padded_columns = partial(Schedule, Border.PADDED_COLUMNS)

LINE_BUFFERED = [Schedule(Border.LIBRARY, rows=n) for n in (2, 4)]
ANY_STENCIL = [*LINE_BUFFERED, registers(rows=8), *(padded_input(rows=n) for n in (4, 8, 16))]
SEPARABLE = [*ANY_STENCIL, padded_columns(rows=4), padded_columns(rows=8)]
WIDE_STEPS = [padded_columns(rows=4, unroll=4), padded_columns(rows=8, unroll=2)]
POINTWISE = [Schedule(rows=2), Schedule(rows=4)]

CANDIDATES: dict[str, Candidates] = {
    "gaussian5": each(pipelines.gaussian5, *SEPARABLE),
    "sobel": each(pipelines.sobel, *ANY_STENCIL),
    "conv3x3": each(pipelines.conv3x3, *ANY_STENCIL),
    "dilate": each(pipelines.dilate, *SEPARABLE, *WIDE_STEPS),
    "median": each(pipelines.median, *SEPARABLE, *WIDE_STEPS),
    "lut": each(pipelines.lut, *POINTWISE)
    | each(partial(pipelines.lut, flattened=True), *POINTWISE, form="index flattened by hand"),
    "fir": each(pipelines.fir, Schedule(Border.LIBRARY), registers(), registers(lanes=256)),
    "downsample": each(pipelines.downsample, *SEPARABLE),
    "nv12_to_rgb": each(pipelines.nv12_to_rgb, *POINTWISE)
    | each(partial(pipelines.nv12_to_rgb, in_16_bits=True), *POINTWISE, form="split into 16 bits"),
    "demosaic": each(pipelines.demosaic, *ANY_STENCIL),
    "warp": each(pipelines.warp, Schedule(Border.LIBRARY))
    | each(pipelines.warp_from_words, registers(), form="corners packed into words"),
}

"""The choices in a hand schedule for HVX, and the loops and alignment that they give."""

from dataclasses import dataclass
from enum import Enum

import halide as hl

VECTOR_BYTES = 128

x, y, c = hl.Var("x"), hl.Var("y"), hl.Var("c")
lane, row = hl.Var("lane"), hl.Var("row")


class Border(Enum):
    """How rows get their left and right borders, and where they are kept."""

    LIBRARY = "BoundaryConditions"
    #: A vector is wholly inside or outside, so a scalar test picks a load or a splat.
    REGISTERS = "borders in registers"
    #: Whole vectors go to a buffer, and then the few elements beside them.
    PADDED_INPUT = "padded input rows"
    PADDED_COLUMNS = "padded rows after the vertical pass"


@dataclass(frozen=True)
class Schedule:
    """None prefetches: QEMU has no caches, so that could only add packets."""

    border: Border | None = None
    #: One unrolled step computes `lanes * unroll` columns of `rows` rows.
    rows: int = 1
    lanes: int = VECTOR_BYTES
    unroll: int = 1

    def __str__(self) -> str:
        step = f"{self.lanes * self.unroll}x{self.rows}"
        return f"{step}, {self.border.value}" if self.border else step


def stage(value: hl.Expr) -> hl.Func:
    func = hl.Func()
    func[x, y] = value
    return func


def planes(*values: hl.Expr) -> hl.Func:
    func = hl.Func()
    func[x, y, c] = hl.mux(c, list(values))
    return func


def declare_aligned(image: hl.OutputImageParam, lanes: int, channels: int = 0) -> None:
    """Rows start on a vector and hold a multiple of `lanes` pixels. Channels are interleaved."""
    image.set_host_alignment(VECTOR_BYTES)
    axes = [image.dim(axis) for axis in range(image.dimensions())]
    if channels:
        axes.pop(0).set_bounds(0, channels)
        axes[0].set_stride(channels)
    axes[0].set_bounds(0, axes[0].extent() / lanes * lanes)
    for axis in axes[1:]:
        axis.set_min(0).set_stride(axis.stride() / VECTOR_BYTES * VECTOR_BYTES)


def aligned_input(element: hl.Type, rank: int = 2) -> hl.ImageParam:
    image = hl.ImageParam(element, rank)
    declare_aligned(image, VECTOR_BYTES)
    return image


def table_input(element: hl.Type, *extents: int) -> hl.ImageParam:
    table = hl.ImageParam(element, len(extents))
    table.set_host_alignment(VECTOR_BYTES)
    stride = 1
    for axis, extent in enumerate(extents):
        table.dim(axis).set_bounds(0, extent).set_stride(stride)
        stride *= extent
    return table


def tile(output: hl.Func, schedule: Schedule, channels: int = 0) -> None:
    """Leaves `x` and `y` as the loops over steps, with no tails."""
    output.tile(x, y, lane, row, schedule.lanes, schedule.rows, hl.TailStrategy.RoundUp)
    output.vectorize(lane).unroll(row)
    if schedule.unroll > 1:
        output.unroll(x, schedule.unroll, hl.TailStrategy.RoundUp)
    buffer = output.output_buffer()
    declare_aligned(buffer, schedule.lanes * schedule.unroll, channels)
    height = buffer.dim(buffer.dimensions() - 1)
    height.set_extent(height.extent() / schedule.rows * schedule.rows)


def in_registers(func: hl.Func, output: hl.Func) -> hl.Func:
    """Once for each step. Inlined, Halide would regroup its terms and no longer share them."""
    return func.compute_at(output, x).vectorize(x).unroll(y)


def interleaved(schedule: Schedule, *colours: hl.Expr, staged: bool) -> hl.Func:
    planar, rgb = planes(*colours), hl.Func()
    rgb[c, x, y] = planar[x, y, c]
    tile(rgb.bound(c, 0, len(colours)).unroll(c), schedule, len(colours))
    if staged:
        in_registers(planar, rgb).unroll(c)
    return rgb

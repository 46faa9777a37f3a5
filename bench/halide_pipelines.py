"""The benchmarked pipelines in Halide, each with several hand schedules."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import product
from operator import add

import halide as hl

x, y, strip = hl.Var("x"), hl.Var("y"), hl.Var("strip")


@dataclass
class Algorithm:
    source: hl.ImageParam
    output: hl.Func
    #: The choices of stages to keep in line buffers, besides the bordered input.
    stagings: list[list[hl.Func]]
    bordered: hl.Func
    lanes: int


def stage(value: hl.Expr) -> hl.Func:
    func = hl.Func()
    func[x, y] = value
    return func


def gray_source() -> tuple[hl.ImageParam, hl.Func, hl.Func]:
    source = hl.ImageParam(hl.UInt(8), 2)
    bordered = hl.BoundaryConditions.repeat_edge(source)
    return source, bordered, stage(hl.u16(bordered[x, y]))


def blur() -> Algorithm:
    source, bordered, src = gray_source()
    rows = stage(src[x - 1, y] + src[x, y] + src[x + 1, y])
    dst = stage(hl.u8((rows[x, y - 1] + rows[x, y] + rows[x, y + 1]) / 9))
    return Algorithm(source, dst, [[rows], []], bordered, 32)


def gaussian5() -> Algorithm:
    source, bordered, src = gray_source()
    taps = list(enumerate([1, 4, 6, 4, 1], start=-2))
    cols = stage(reduce(add, (tap * src[x, y + k] for k, tap in taps)))
    dst = stage(hl.u8((reduce(add, (tap * cols[x + k, y] for k, tap in taps)) + 128) >> 8))
    return Algorithm(source, dst, [[cols]], bordered, 32)


def sobel() -> Algorithm:
    source, bordered, src = gray_source()
    across = stage(src[x - 1, y] + 2 * src[x, y] + src[x + 1, y])
    down = stage(src[x, y - 1] + 2 * src[x, y] + src[x, y + 1])
    gradient = hl.absd(across[x, y - 1], across[x, y + 1]) + hl.absd(down[x - 1, y], down[x + 1, y])
    dst = stage(hl.u8(hl.min(gradient, 255)))
    return Algorithm(source, dst, [[across, down], []], bordered, 32)


def harris() -> Algorithm:
    source = hl.ImageParam(hl.UInt(8), 3)
    source.dim(0).set_bounds(0, 3)
    source.dim(1).set_stride(3)
    red, green, blue = (hl.f32(source[channel, x, y]) for channel in range(3))
    weighted = hl.f32(0.299) * red + hl.f32(0.587) * green + hl.f32(0.114) * blue
    extents = [hl.Range(source.dim(axis).min(), source.dim(axis).extent()) for axis in (1, 2)]
    gray = hl.BoundaryConditions.repeat_edge(stage(weighted * hl.f32(1 / 255)), extents)
    down = stage(gray[x, y - 1] + 2 * gray[x, y] + gray[x, y + 1])
    across = stage(gray[x - 1, y] + 2 * gray[x, y] + gray[x + 1, y])
    gx = stage(down[x + 1, y] - down[x - 1, y])
    gy = stage(across[x, y + 1] - across[x, y - 1])
    products = [stage(a[x, y] * b[x, y]) for a, b in ((gx, gx), (gy, gy), (gx, gy))]
    window = list(product((-1, 0, 1), repeat=2))
    xx, yy, xy = (reduce(add, (p[x + i, y + j] for j, i in window)) for p in products)
    trace = xx + yy
    response = stage(xx * yy - xy * xy - hl.f32(0.04) * trace * trace)
    return Algorithm(source, response, [[gray, gx, gy], [gray, gx, gy, *products]], gray, 8)


ALGORITHMS: dict[str, Callable[[], Algorithm]] = {
    "blur": blur,
    "gaussian5": gaussian5,
    "sobel": sobel,
    "harris": harris,
}


def schedules(name: str) -> Iterator[tuple[str, Algorithm]]:
    """Parallel strips with sliding windows, as in Halide's own blur and harris applications."""
    build = ALGORITHMS[name]
    for staging, height, pads in product(range(len(build().stagings)), (32, 128), (False, True)):
        algorithm = build()
        kept = algorithm.stagings[staging]
        if pads and any(func is algorithm.bordered for func in kept):
            continue
        output = algorithm.output
        output.split(y, strip, y, height).parallel(strip).vectorize(x, algorithm.lanes)
        for func in [*kept, algorithm.bordered] if pads else kept:
            func.store_at(output, strip).compute_at(output, y)
            func.vectorize(func.args()[0], algorithm.lanes)
        padding = ", padded input" if pads else ""
        yield f"{len(kept)} sliding, strips of {height}{padding}", algorithm

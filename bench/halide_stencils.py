"""The benchmarked stencils in Halide, each with several hand schedules."""

from itertools import product

import halide as hl

from halide_algorithm import (
    BYTE,
    FLOAT,
    GUARD,
    WORD,
    Algorithm,
    c,
    choices,
    image,
    lanes,
    slide,
    sliding,
    stage,
    strip,
    tile,
    total,
    x,
    xi,
    y,
    yi,
    z,
)


def blur() -> Algorithm:
    source, src = image(BYTE)
    rows = stage(hl.u16(src[x - 1, y]) + src[x, y] + src[x + 1, y])
    dst = stage(hl.u8((rows[x, y - 1] + rows[x, y] + rows[x, y + 1]) / 9))
    stagings = {"rows": [rows], "padded": [src], "padded rows": [src, rows]}
    return Algorithm([source], dst, sliding(dst, stagings, lanes(BYTE)))


def gaussian5() -> Algorithm:
    source, src = image(BYTE)
    taps = list(enumerate([1, 4, 6, 4, 1], start=-2))
    cols = stage(total(tap * hl.u16(src[x, y + k]) for k, tap in taps))
    dst = stage(hl.u8((total(tap * cols[x + k, y] for k, tap in taps) + 128) >> 8))
    stagings = {"cols": [cols], "padded cols": [src, cols]}
    return Algorithm([source], dst, sliding(dst, stagings, lanes(BYTE)))


def sobel() -> Algorithm:
    source, bordered = image(BYTE)
    src = stage(hl.u16(bordered[x, y]))
    across = stage(src[x - 1, y] + 2 * src[x, y] + src[x + 1, y])
    down = stage(src[x, y - 1] + 2 * src[x, y] + src[x, y + 1])
    gradient = hl.absd(across[x, y - 1], across[x, y + 1]) + hl.absd(down[x - 1, y], down[x + 1, y])
    dst = stage(hl.u8(hl.min(gradient, 255)))
    sums = [across, down]
    stagings = {"sums": sums, "padded": [bordered], "padded sums": [bordered, *sums]}
    return Algorithm([source], dst, sliding(dst, stagings, lanes(BYTE)))


def with_edges_of(source: hl.ImageParam, func: hl.Func, first_axis: int = 0) -> hl.Func:
    extents = [hl.Range(0, source.dim(first_axis + axis).extent()) for axis in (0, 1)]
    return hl.BoundaryConditions.repeat_edge(func, extents)


def harris() -> Algorithm:
    source, _ = image(BYTE, 3)
    source.dim(0).set_bounds(0, 3)
    source.dim(1).set_stride(3)
    red, green, blue = (hl.f32(source[channel, x, y]) for channel in range(3))
    weighted = hl.f32(0.299) * red + hl.f32(0.587) * green + hl.f32(0.114) * blue
    gray = with_edges_of(source, stage(weighted * hl.f32(1 / 255)), 1)
    down = stage(gray[x, y - 1] + 2 * gray[x, y] + gray[x, y + 1])
    across = stage(gray[x - 1, y] + 2 * gray[x, y] + gray[x + 1, y])
    gx = stage(down[x + 1, y] - down[x - 1, y])
    gy = stage(across[x, y + 1] - across[x, y - 1])
    products = [stage(a[x, y] * b[x, y]) for a, b in ((gx, gx), (gy, gy), (gx, gy))]
    window = list(product((-1, 0, 1), repeat=2))
    xx, yy, xy = (total(p[x + i, y + j] for j, i in window) for p in products)
    trace = xx + yy
    response = stage(xx * yy - xy * xy - hl.f32(0.04) * trace * trace)
    stagings = {"gradients": [gray, gx, gy], "products": [gray, gx, gy, *products]}
    return Algorithm([source], response, sliding(response, stagings, lanes(FLOAT)))


def unsharp() -> Algorithm:
    source, _ = image(FLOAT, 3)
    weights = map(hl.f32, [0.299, 0.587, 0.114])
    gray = with_edges_of(source, stage(total(w * source[x, y, k] for k, w in enumerate(weights))))
    taps = [hl.f32(tap) for tap in (0.2708, 0.2167, 0.1113, 0.0366)]
    down = stage(
        taps[0] * gray[x, y] + total(taps[k] * (gray[x, y - k] + gray[x, y + k]) for k in (1, 2, 3))
    )
    soft = taps[0] * down[x, y] + total(
        taps[k] * (down[x - k, y] + down[x + k, y]) for k in (1, 2, 3)
    )
    gain = stage((2 * gray[x, y] - soft) / hl.max(gray[x, y], hl.f32(0.001)))
    dst = stage(gain[x, y] * source[x, y, c], x, y, c)
    dst.bound(c, 0, 3)

    def in_strips(height: int) -> None:
        slide(dst.reorder(x, c, y), [gray, down, gain], lanes(FLOAT), height)

    return Algorithm([source], dst, choices("strips of {}, gain", in_strips, (32, 128)))


def stencil_chain() -> Algorithm:
    source, src = image(WORD)
    weights = [[1, 2, 3, 2, 1], [2, 5, 7, 5, 2], [3, 7, 9, 7, 3], [2, 6, 7, 4, 2], [1, 3, 4, 2, 1]]
    window = list(product(range(5), repeat=2))
    stages = [src]
    for _ in range(32):
        stages.append(
            stage(total(weights[j][i] * stages[-1][x + i - 2, y + j - 2] for j, i in window))
        )

    def in_groups(size: int) -> None:
        for last in range(32, 0, -size):
            end = stages[last].compute_root()
            end.tile(x, y, tile, strip, x, y, 640, 384, GUARD)
            end.fuse(tile, strip, tile).parallel(tile).vectorize(x, lanes(WORD))
            for func in stages[0 if last <= size else last - size + 1 : last]:
                func.store_at(end, tile).compute_at(end, y).vectorize(func.args()[0], lanes(WORD))

    return Algorithm([source], stages[-1], choices("{} sliding in a tile", in_groups, (4, 8, 11)))


def max_filter() -> Algorithm:
    source, src = image(FLOAT)

    def of_53(func: hl.Func, dx: int, dy: int) -> list[hl.Func]:
        """Maxima of 4, of 16 and of 53 elements."""
        runs = [func]
        for offsets in (0, 1, 2, 3), (0, 4, 8, 12), (-26, -10, 6, 11):
            runs.append(stage(hl.max(*(runs[-1][x + k * dx, y + k * dy] for k in offsets))))
        return runs[1:]

    down = of_53(src, 0, 1)
    *across, dst = of_53(down[-1], 1, 0)

    def in_tiles(width: int) -> None:
        dst.tile(x, y, tile, strip, x, y, width, 384, GUARD)
        dst.fuse(tile, strip, tile).parallel(tile).vectorize(x, lanes(FLOAT))
        for func in down + across:
            func.compute_at(dst, y).vectorize(x, lanes(FLOAT))
        for func in down[:-1]:
            func.store_at(dst, tile)

    return Algorithm([source], dst, choices("runs sliding, {} wide", in_tiles, (640, 1280, 2560)))


def nl_means() -> Algorithm:
    (source, src), sigma = image(FLOAT, 3), hl.Param(FLOAT)
    dx, dy = hl.Var("dx"), hl.Var("dy")
    changes = [src[x, y, k] - src[x + dx, y + dy, k] for k in range(3)]
    squared = stage(total(change * change for change in changes), x, y, dx, dy)
    down = stage(total(squared[x, y + j, dx, dy] for j in range(-3, 4)), x, y, dx, dy)
    distance = total(down[x + i, y, dx, dy] for i in range(-3, 4))
    weight = stage(hl.fast_exp(distance * (-1 / (49 * sigma * sigma))), x, y, dx, dy)
    search = hl.RDom([(-3, 7), (-3, 7)])
    colour = hl.select(c == 3, hl.f32(1), src[x + search.x, y + search.y, hl.min(c, 2)])
    mixed = stage(hl.f32(0), x, y, c)
    mixed[x, y, c] += weight[x, y, search.x, search.y] * colour
    dst = stage(mixed[x, y, c] / mixed[x, y, 3], x, y, c)
    dst.bound(c, 0, 3)

    def in_tiles(size: tuple[int, int]) -> None:
        width = lanes(FLOAT)
        dst.tile(x, y, tile, strip, x, y, *size).reorder(c, x, y, tile, strip)
        dst.parallel(strip).unroll(c).vectorize(x, width)
        src.compute_at(dst, tile).vectorize(src.args()[0], width)
        mixed.compute_at(dst, tile).bound(c, 0, 4).vectorize(x, width)
        mixed.update().reorder(c, x, y, search.x, search.y).unroll(c).vectorize(x, width)
        squared.compute_at(mixed, search.x).vectorize(x, width)
        down.compute_at(mixed, y).vectorize(x, width)
        weight.compute_at(mixed, x).vectorize(x, width)

    sizes = (32, 32), (64, 32), (128, 32), (256, 64)
    return Algorithm([source, sigma], dst, choices("search around tiles of {}", in_tiles, sizes))


def diffusion() -> Algorithm:
    """One step."""
    (source, u), rate = image(FLOAT, 3), hl.Param(FLOAT)
    around = total(u[x, y, z + k] + u[x, y + k, z] + u[x + k, y, z] for k in (-1, 1))
    dst = stage(u[x, y, z] + rate * (around - 6 * u[x, y, z]), x, y, z)

    def in_slabs(rows: int) -> None:
        dst.split(y, strip, yi, rows).split(z, tile, z, 32).reorder(x, yi, z, strip, tile)
        dst.parallel(tile).split(x, x, xi, lanes(FLOAT)).vectorize(xi)

    return Algorithm([source, rate], dst, choices("slabs of {} rows", in_slabs, (32, 128)))

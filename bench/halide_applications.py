"""The benchmarked pipelines that are not plain stencils, in Halide with hand schedules."""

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


def equalize() -> Algorithm:
    source, _ = image(BYTE)
    rows = 64
    band = hl.RDom([(0, source.width()), (0, rows)])
    band.where(y * rows + band.y < source.height())
    parts = stage(hl.i32(0))
    parts[hl.i32(source[band.x, hl.min(y * rows + band.y, source.height() - 1)]), y] += 1
    bands = hl.RDom([(0, (source.height() + rows - 1) / rows)])
    counts = stage(hl.sum(parts[x, bands]), x)
    level = hl.RDom([(0, 256)])
    running = stage(hl.i32(0), x)
    running[level.x] = running[level.x - 1] + counts[level.x]
    curve = stage(hl.u8(hl.i64(running[x]) * 255 / (hl.i64(source.width()) * source.height())), x)
    dst = stage(curve[hl.i32(source[x, y])])

    def in_bands(width: int) -> None:
        parts.compute_root().vectorize(x, 8).update().parallel(y)
        counts.compute_root().vectorize(x, 8)
        running.compute_root()
        curve.compute_root()
        dst.parallel(y, 32).split(x, x, xi, abs(width))
        (dst.vectorize if width > 0 else dst.unroll)(xi)

    schedules = choices("a histogram for each band, vectors of {}", in_bands, (16, 64))
    schedules["a histogram for each band, unrolled"] = lambda: in_bands(-8)
    return Algorithm([source], dst, schedules)


def bilateral_grid() -> Algorithm:
    source, src = image(FLOAT)
    cell = hl.RDom([(0, 8), (0, 8)])
    sample = hl.clamp(src[8 * x + cell.x - 4, 8 * y + cell.y - 4], 0, 1)
    grid = stage(hl.f32(0), x, y, z, c)
    grid[x, y, hl.i32(sample * 10 + hl.f32(0.5)), c] += hl.mux(c, [sample, hl.f32(1)])
    taps = list(enumerate([1, 4, 6, 4, 1], start=-2))
    through = stage(total(tap * grid[x, y, z + k, c] for k, tap in taps), x, y, z, c)
    across = stage(total(tap * through[x + k, y, z, c] for k, tap in taps), x, y, z, c)
    smooth = stage(total(tap * across[x, y + k, z, c] for k, tap in taps), x, y, z, c)
    depth = hl.clamp(source[x, y], 0, 1) * 10
    level = hl.clamp(hl.i32(depth), 0, 9)

    def in_plane(plane: hl.Expr) -> hl.Expr:
        rows = [
            hl.lerp(*(smooth[x / 8 + i, y / 8 + j, plane, c] for i in (0, 1)), hl.f32(x % 8) / 8)
            for j in (0, 1)
        ]
        return hl.lerp(*rows, hl.f32(y % 8) / 8)

    sliced = stage(hl.lerp(in_plane(level), in_plane(level + 1), depth - level), x, y, c)
    dst = stage(sliced[x, y, 0] / sliced[x, y, 1])

    def by_rows(width: int) -> None:
        for func in through, across, smooth:
            func.compute_root().reorder(c, x, z, y).bound(c, 0, 2).unroll(c)
            func.parallel(y, 8).vectorize(x, width)
        grid.compute_at(through, y).vectorize(x, width)
        grid.update().reorder(c, cell.x, cell.y, x, y).unroll(c)
        dst.parallel(y, 32).vectorize(x, width)

    return Algorithm([source], dst, choices("rows of the grid, vectors of {}", by_rows, (8, 16)))


def camera() -> Algorithm:
    (source, _), (matrix, _), gamma = image(WORD), image(hl.Int(16)), hl.Param(FLOAT)
    raw = hl.BoundaryConditions.mirror_interior(source)
    brightest = hl.max(raw[x, y - 2], raw[x, y + 2], raw[x - 2, y], raw[x + 2, y])
    clean = stage(hl.min(raw[x, y], brightest))

    def mean(a: hl.Expr, b: hl.Expr) -> hl.Expr:
        return hl.u16((hl.u32(a) + b + 1) >> 1)

    across = stage(mean(clean[x - 1, y], clean[x + 1, y]))
    down = mean(clean[x, y - 1], clean[x, y + 1])
    corners = mean(across[x, y - 1], across[x, y + 1])
    is_level = hl.absd(clean[x - 1, y], clean[x + 1, y]) < hl.absd(clean[x, y - 1], clean[x, y + 1])
    edge = hl.select(is_level, across[x, y], down)

    def by_site(*sites: hl.Expr) -> hl.Func:
        even, odd = (hl.select(x % 2 == 0, hl.u16(sites[k]), hl.u16(sites[k + 1])) for k in (0, 2))
        return stage(hl.select(y % 2 == 0, even, odd))

    own = clean[x, y]
    colours = [
        by_site(own, across[x, y], down, corners),
        by_site(edge, own, own, edge),
        by_site(corners, down, across[x, y], own),
    ]
    terms = (hl.u32(matrix[k, c]) * colour[x, y] for k, colour in enumerate(colours))
    light = hl.f32(hl.max(x - 25, 0)) / 998
    curve = stage(hl.u8(hl.clamp(255 * hl.pow(light, 1 / gamma) + hl.f32(0.5), 0, 255)), x)
    rgb = stage(curve[hl.clamp(hl.i32(total(terms) + hl.u32(matrix[3, c])) >> 8, 0, 1023)], x, y, c)
    rgb.bound(c, 0, 3)

    def in_strips(width: int) -> None:
        curve.compute_root()
        rgb.align_bounds(x, 2).align_bounds(y, 2).split(y, strip, y, 64).split(y, y, yi, 2)
        rgb.split(x, x, xi, width).reorder(xi, c, x, yi, y, strip)
        rgb.vectorize(xi).unroll(c).parallel(strip)
        for func in raw, clean:
            func.store_at(rgb, strip).compute_at(rgb, y).fold_storage(func.args()[1], 8)
            func.vectorize(func.args()[0], lanes(WORD))
        for colour in colours:
            colour.compute_at(rgb, y).align_bounds(x, 2).align_bounds(y, 2)
            colour.split(x, x, xi, 2, hl.TailStrategy.RoundUp).unroll(xi).unroll(y)
            colour.vectorize(x, lanes(WORD))

    schedules = choices("pairs of rows sliding, vectors of {}", in_strips, (8, 16, 32))
    return Algorithm([source, matrix, gamma], rgb, schedules)


def laplacian() -> Algorithm:
    (source, _), boost = image(FLOAT), hl.Param(FLOAT)
    extents = [(source.width(), source.height())]

    def bordered(func: hl.Func, level: int) -> hl.Func:
        width, height = extents[level]
        return stage(func[hl.clamp(hl.likely(x), 0, width - 1), hl.clamp(y, 0, height - 1)])

    taps = list(enumerate(map(hl.f32, [0.125, 0.375, 0.375, 0.125]), start=-1))
    levels, downs = [stage(source[x, y])], []
    for level in range(7):
        fine = bordered(levels[-1], level)
        downs.append(stage(total(tap * fine[x, 2 * y + k] for k, tap in taps)))
        levels.append(stage(total(tap * downs[-1][2 * x + k, y] for k, tap in taps)))
        extents.append(((extents[-1][0] + 1) / 2, (extents[-1][1] + 1) / 2))

    def enlarged(func: hl.Func, level: int) -> tuple[hl.Func, hl.Expr]:
        coarse = bordered(func, level)
        phase_x, phase_y = (hl.select(v % 2 == 0, hl.f32(0.75), hl.f32(0.25)) for v in (x, y))
        rows = stage(hl.lerp(coarse[x, (y - 1) / 2], coarse[x, (y + 1) / 2], phase_y))
        return rows, hl.lerp(rows[(x - 1) / 2, y], rows[(x + 1) / 2, y], phase_x)

    built, kept_rows = [levels[-1]], []
    for level in range(6, -1, -1):
        coarse_rows, coarse = enlarged(levels[level + 1], level + 1)
        built_rows, base = enlarged(built[-1], level + 1)
        detail = levels[level][x, y] - coarse
        built.append(stage(base + detail + boost * hl.clamp(detail, hl.f32(-0.05), hl.f32(0.05))))
        kept_rows.append([coarse_rows, built_rows])

    def by_levels(parallel_levels: int) -> None:
        width = lanes(FLOAT)
        for level, (func, down) in enumerate(zip(levels[1:], downs, strict=True), start=1):
            func.compute_root().split(y, strip, y, 16, GUARD).vectorize(x, width)
            down.compute_at(func, y).vectorize(x, width)
            if level < parallel_levels:
                func.parallel(strip)
        for level, (func, rows) in enumerate(zip(built[:0:-1], kept_rows[::-1], strict=True)):
            func.compute_root().align_bounds(x, 2).split(y, strip, y, 16, GUARD)
            func.split(x, x, xi, 2).unroll(xi).vectorize(x, width)
            for each in rows:
                each.compute_at(func, y).vectorize(x, width)
            if level < parallel_levels:
                func.parallel(strip)

    schedules = choices("level by level, {} in parallel", by_levels, (3, 5))
    return Algorithm([source, boost], built[-1], schedules)


def iir_blur() -> Algorithm:
    (source, _), alpha = image(FLOAT, 3), hl.Param(FLOAT)
    passes = []
    result = source
    for height in source.height(), source.width():
        blurred = stage(hl.undef(FLOAT), x, y, c)
        blurred[x, 0, c] = result[x, 0, c]
        row = hl.RDom([(1, height - 1)])
        blurred[x, row, c] = hl.lerp(blurred[x, row - 1, c], result[x, row, c], alpha)
        back = height - 1 - row
        blurred[x, back, c] = hl.lerp(blurred[x, back + 1, c], blurred[x, back, c], alpha)
        result = stage(blurred[y, x, c], x, y, c)
        passes.append((blurred, row, result))

    def transposing(columns: int) -> None:
        for blurred, row, turned in passes:
            turned.compute_root().split(y, strip, y, columns).tile(x, y, xi, yi, 8, 8)
            turned.reorder(xi, yi, y, x).vectorize(xi).unroll(yi).parallel(strip).parallel(c)
            blurred.compute_at(turned, strip).update(0).vectorize(x, lanes(FLOAT))
            for update in blurred.update(1), blurred.update(2):
                update.reorder(x, row.x).vectorize(x, lanes(FLOAT))
            block = blurred.in_(turned).compute_at(turned, y)
            block.vectorize(x).unroll(y)

    schedules = choices("{} columns, then a transpose", transposing, (16, 32, 64))
    return Algorithm([source, alpha], result, schedules)


def resize() -> Algorithm:
    source, _ = image(FLOAT, 3)

    def neighbours(axis: hl.Var, extent: hl.Expr) -> tuple[hl.Func, hl.Func, hl.Func]:
        """For an output of three quarters of the size."""
        at = (axis + hl.f32(0.5)) * (hl.f32(extent) / hl.f32(extent * 3 / 4)) - hl.f32(0.5)
        before, after = (hl.clamp(hl.i32(hl.floor(at)) + k, 0, extent - 1) for k in (0, 1))
        return stage(before, axis), stage(after, axis), stage(at - hl.floor(at), axis)

    above, below, down_by = neighbours(y, source.height())
    columns = neighbours(x, source.width())
    down = stage(hl.lerp(source[x, above[y], c], source[x, below[y], c], down_by[y]), x, y, c)
    left, right = (hl.unsafe_promise_clamped(f[x], 0, source.width() - 1) for f in columns[:2])
    dst = stage(hl.lerp(down[left, y, c], down[right, y, c], columns[2][x]), x, y, c)

    def by_rows(width: int) -> None:
        for table in columns:
            table.compute_root()
        slide(dst, [], width, 32)
        down.compute_at(dst, y).vectorize(x, lanes(FLOAT))

    return Algorithm([source], dst, choices("rows first, vectors of {}", by_rows, (4, 8, 16)))


def conv_layer() -> Algorithm:
    (source, _), (weights, _), (bias, _) = image(FLOAT, 3), image(FLOAT, 4), image(FLOAT, 1)
    window = hl.RDom([(0, 128), (0, 3), (0, 3)])
    sums = stage(bias[c], c, x, y)
    sums[c, x, y] += (
        weights[c, window.x, window.y, window.z] * source[window.x, x + window.y, y + window.z]
    )
    dst = stage(hl.max(sums[c, x, y], 0), c, x, y)

    def in_registers(block: tuple[int, int]) -> None:
        width = lanes(FLOAT)
        # As in Halide's own application, the channel counts are constants.
        source.dim(1).set_stride(128)
        weights.dim(1).set_stride(128)
        dst.bound(c, 0, 128).split(c, tile, c, width * block[0]).split(x, x, xi, block[1])
        dst.reorder(c, xi, x, y, tile).vectorize(c, width).unroll(c).unroll(xi)
        dst.parallel(y).parallel(tile)
        sums.compute_at(dst, x).vectorize(c, width).unroll(c).unroll(x)
        update = sums.update().reorder(c, x, y, window.x, window.y, window.z)
        update.vectorize(c, width).unroll(c).unroll(x).unroll(window.x, 2)

    schedules = choices("{} vectors in registers", in_registers, ((2, 5), (2, 10), (4, 5)))
    return Algorithm([source, weights, bias], dst, schedules)


def softmax() -> Algorithm:
    source, _ = image(hl.Float(16))
    row = hl.RDom([(0, source.width())])
    peak = stage(FLOAT.min(), y)
    peak[y] = hl.max(peak[y], hl.f32(source[row, y]))
    raised = stage(hl.fast_exp(hl.f32(source[x, y]) - peak[y]))
    sums = stage(hl.f32(0), y)
    sums[y] += raised[row, y]
    scale = stage(1 / sums[y], y)
    dst = stage(hl.cast(hl.Float(16), raised[x, y] * scale[y]))

    def by_rows(width: int) -> None:
        dst.split(y, strip, y, 16).parallel(strip).vectorize(x, width)
        raised.compute_at(dst, y).vectorize(x, width)
        scale.compute_at(dst, y)
        for func in peak, sums:
            outer, inner = hl.RVar("outer"), hl.RVar("inner")
            parts = func.update().split(row.x, outer, inner, width).rfactor(inner, xi)
            parts.compute_at(dst, y).vectorize(xi).update().vectorize(xi)
            func.compute_at(dst, y)

    return Algorithm([source], dst, choices("row by row, {} partial sums", by_rows, (16, 32, 64)))

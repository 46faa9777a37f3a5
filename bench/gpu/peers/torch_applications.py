"""The pipelines of examples/applications/, in PyTorch."""

import torch
from torch import Tensor

from torch_helpers import (
    bayer,
    clamped_read,
    coordinates,
    filtered,
    fused,
    over_square,
    padded,
    sat_u8,
    separably,
    shifted,
    stepped,
    total,
    weighted,
    whole,
)


def square(radius: int) -> list[tuple[int, int]]:
    return [(j, i) for j in range(-radius, radius + 1) for i in range(-radius, radius + 1)]


@whole
def bilateral(src: Tensor, sigma: float) -> Tensor:
    at, falloff = shifted(padded(src, 2), 2), -0.5 / (sigma * sigma)
    weights = {
        (j, i): (falloff * (at(j, i) - src) ** 2 - (j * j + i * i) / 8).exp() for j, i in square(2)
    }
    return total(weight * at(*place) for place, weight in weights.items()) / total(weights.values())


@whole
def bilateral_grid(src: Tensor) -> Tensor:
    value = src.clamp(0, 1)
    rows, columns = ((extent + 7) // 8 + 5 for extent in src.shape)
    v, u = (torch.arange(8 * cells, device=src.device) for cells in (rows, columns))
    sample = clamped_read(value, v[:, None] - 20, u - 20)
    cell = ((sample * 10 + 0.5).long() + 2) * (rows * columns) + v[:, None] // 8 * columns + u // 8
    terms = torch.stack([sample, torch.ones_like(sample)]).flatten(1)
    grid = src.new_zeros(2, 15 * rows * columns).index_add(1, cell.flatten(), terms)
    taps = [1, 4, 6, 4, 1]
    smooth = separably(filtered(grid.view(2, 15, rows, columns), 1, taps), taps)
    y, x = coordinates(src)
    level = (value * 10).int().clamp(0, 9)

    def in_plane(z: Tensor) -> Tensor:
        upper, lower = (
            smooth[:, z, row, x // 8].lerp(smooth[:, z, row, x // 8 + 1], x % 8 / 8)
            for row in (y // 8, y // 8 + 1)
        )
        return upper.lerp(lower, y % 8 / 8)

    sliced = in_plane(level).lerp(in_plane(level + 1), value * 10 - level)
    return sliced[0] / sliced[1]


@whole
def block_dct(src: Tensor, basis: Tensor) -> Tensor:
    rows, columns = src.shape[0] // 8, src.shape[1] // 8
    blocks = (src[: rows * 8, : columns * 8] - 128.0).view(rows, 8, columns, 8)
    down = total(basis[:, j, None, None] * blocks[:, j, None] for j in range(8))
    return total(basis[:, i] * down[..., i, None] for i in range(8)).view(rows * 8, columns * 8)


@whole
def camera(raw: Tensor, matrix: Tensor, gamma: float) -> Tensor:
    def mean(a: Tensor, b: Tensor) -> Tensor:
        return (a + b + 1) >> 1

    far = shifted(padded(raw, 3, mirrors=True).int() & 0xFFFF, 2)
    brightest = far(-2, 0).maximum(far(2, 0)).maximum(far(0, -2).maximum(far(0, 2)))
    at = shifted(far(0, 0).minimum(brightest), 1)
    own, across, down = at(0, 0), mean(at(0, -1), at(0, 1)), mean(at(-1, 0), at(1, 0))
    corners = mean(mean(at(-1, -1), at(-1, 1)), mean(at(1, -1), at(1, 1)))
    edge = torch.where((at(0, -1) - at(0, 1)).abs() < (at(-1, 0) - at(1, 0)).abs(), across, down)
    red, blue = bayer(raw, own, across, down, corners), bayer(raw, corners, down, across, own)
    r, g, b, offset = matrix.int()[..., None, None].unbind(1)
    corrected = (r * red + g * bayer(raw, edge, own, own, edge) + b * blue + offset) >> 8
    light = (torch.arange(1024, device=raw.device) - 25).clamp(min=0) / 998
    return sat_u8(255 * light ** (1 / gamma) + 0.5)[corrected.clamp(0, 1023)]


@whole
def conv_layer(src: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
    """The views are in PyTorch's channels-last layout."""
    image, filters = src[None].permute(0, 3, 1, 2), weights.permute(3, 2, 0, 1)
    return torch.nn.functional.conv2d(image, filters, bias).relu_()[0].permute(1, 2, 0)


@fused
def diffusion_step(u: Tensor, rate: float) -> Tensor:
    wide = padded(u, 1, axes=3)
    at, through = shifted(wide[1:-1], 1), shifted(wide[:-2] + wide[2:], 1)(0, 0)
    return u + rate * (through + at(-1, 0) + at(1, 0) + at(0, -1) + at(0, 1) - 6 * u)


@stepped
def diffusion(u: Tensor, rate: float, steps: int) -> Tensor:
    for _ in range(steps):
        u = diffusion_step(u, rate)
    return u


@whole
def feather(front: Tensor, back: Tensor, mask: Tensor) -> Tensor:
    alpha = (over_square(padded(mask, 2).int(), 5) // 25)[..., None]
    return ((front * alpha + back * (255 - alpha) + 127) // 255).byte()


@whole
def guided_filter(src: Tensor, epsilon: float) -> Tensor:
    wide = padded(src, 8)
    mean = over_square(wide, 9) / 81
    variance = over_square(wide * wide, 9) / 81 - mean * mean
    slope = variance / (variance + epsilon)
    return (over_square(slope, 9) * src + over_square(mean - slope * mean, 9)) / 81


@fused
def recursive_pass(lines: Tensor, alpha: float) -> Tensor:
    """A scan by doubling, with the result reversed for the next pass."""
    sums, span = torch.cat([lines[:1], alpha * lines[1:]]), 1
    while span < len(lines) and (1 - alpha) ** span > 1e-9:
        sums = torch.cat([sums[:span], sums[span:] + (1 - alpha) ** span * sums[:-span]])
        span *= 2
    return sums.flip(0)


@stepped
def iir_blur(src: Tensor, alpha: float) -> Tensor:
    for axis in (1, 2):
        lines = src.movedim(axis, 0).contiguous()
        src = recursive_pass(recursive_pass(lines, alpha), alpha).movedim(0, axis)
    return src.contiguous()


@whole
def laplacian(src: Tensor, boost: float) -> Tensor:
    def enlarged(coarse: Tensor, like: Tensor) -> Tensor:
        y, x = coordinates(like)
        upper, lower = (
            clamped_read(coarse, row, (x - 1) // 2).lerp(
                clamped_read(coarse, row, (x + 1) // 2), 0.75 - 0.5 * (x % 2)
            )
            for row in ((y - 1) // 2, (y + 1) // 2)
        )
        return upper.lerp(lower, 0.75 - 0.5 * (y % 2))

    levels = [src]
    for _ in range(7):
        levels.append(
            separably(padded(levels[-1], 2)[1:, 1:], [1 / 8, 3 / 8, 3 / 8, 1 / 8])[::2, ::2]
        )
    built = levels[7]
    for level in reversed(range(7)):
        fine = levels[level]
        detail = fine - enlarged(levels[level + 1], fine)
        built = enlarged(built, fine) + detail + boost * detail.clamp(-0.05, 0.05)
    return built


@whole
def max_filter(src: Tensor) -> Tensor:
    return padded(src, 26).unfold(0, 53, 1).amax(-1).unfold(1, 53, 1).amax(-1)


@whole
def motion_mask(frame: Tensor, background: Tensor, threshold: int) -> Tensor:
    moved = ((frame.int() - background.int()).abs().amax(-1) > threshold).byte() * 255
    return over_square(over_square(padded(moved, 4), 3, torch.minimum), 7, torch.maximum)


@fused
def add_neighbour(sums: Tensor, own: Tensor, other: Tensor, falloff: float) -> Tensor:
    weight = (falloff * over_square(((own - other) ** 2).sum(0), 7)).exp()
    return sums + torch.cat([weight * shifted(other, 3)(0, 0), weight[None]])


@stepped
def nl_means(src: Tensor, sigma: float) -> Tensor:
    at, sums = shifted(padded(src, 6), 3), src.new_zeros(4, *src.shape[1:])
    for place in square(3):
        sums = add_neighbour(sums, at(0, 0), at(*place), -1 / (49 * sigma * sigma))
    return sums[:3] / sums[3]


@whole
def optical_flow(before: Tensor, after: Tensor) -> Tensor:
    at = shifted(padded(before, 3), 1)
    gx, gy = (at(0, 1) - at(0, -1)) / 2, (at(1, 0) - at(-1, 0)) / 2
    gt = padded(after - before, 2)
    xx, yy = over_square(gx * gx, 5) + 0.01, over_square(gy * gy, 5) + 0.01
    xy, xt, yt = over_square(gx * gy, 5), over_square(gx * gt, 5), over_square(gy * gt, 5)
    return torch.stack([xy * yt - yy * xt, xy * xt - xx * yt]) / (xx * yy - xy * xy)


@whole
def resize(src: Tensor, NewH: int, NewW: int) -> Tensor:
    return torch.nn.functional.interpolate(src[None], (NewH, NewW), mode="bilinear")[0]


@whole
def rotate(src: Tensor, cosine: int, sine: int) -> Tensor:
    y, x = coordinates(src)
    across, down = cosine * x - sine * y, sine * x + cosine * y
    upper, lower = (
        clamped_read(src, row, across >> 12).lerp(
            clamped_read(src, row, (across >> 12) + 1), (across & 4095) / 4096
        )
        for row in (down >> 12, (down >> 12) + 1)
    )
    return upper.lerp(lower, (down & 4095) / 4096)


@whole
def sauvola(src: Tensor, bias: float) -> Tensor:
    wide = padded(src, 7).int()
    mean = over_square(wide, 15) / 225
    deviation = (over_square(wide * wide, 15) / 225 - mean * mean).clamp(min=0).sqrt()
    return sat_u8(128 + 16 * (src - mean * (1 + bias * (deviation / 128 - 1))))


@whole
def separable(src: Tensor, taps: Tensor) -> Tensor:
    return sat_u8(separably(padded(src, 5).float(), taps.unbind()) + 0.5)


@whole
def softmax(src: Tensor) -> Tensor:
    return src.float().softmax(1).half()


WEIGHTS = [[1, 2, 3, 2, 1], [2, 5, 7, 5, 2], [3, 7, 9, 7, 3], [2, 6, 7, 4, 2], [1, 3, 4, 2, 1]]


@fused
def stencil_pass(image: Tensor) -> Tensor:
    return weighted(padded(image, 2).int(), WEIGHTS, 5).short()


@stepped
def stencil_chain(src: Tensor) -> Tensor:
    """Each pass spoils two more pixels of the margin."""
    image = padded(src, 64)
    for _ in range(32):
        image = stencil_pass(image)
    return image[64:-64, 64:-64].contiguous()


@whole
def stereo(first: Tensor, second: Tensor) -> Tensor:
    own, other = padded(first, 2).int(), shifted(padded(second, 17).int(), 15)
    # The shift is in the low bits, so that the least of equal costs wins.
    best = over_square((own - other(0, 0)).abs(), 5) * 16
    for shift in range(1, 16):
        best = best.minimum(over_square((own - other(0, -shift)).abs(), 5) * 16 + shift)
    return (best & 15).byte()


@whole
def thin_edges(src: Tensor) -> Tensor:
    smooth = shifted((separably(padded(src, 3).int(), [1, 2, 1]) + 8) >> 4, 1)
    gx, gy = smooth(0, 1) - smooth(0, -1), smooth(1, 0) - smooth(-1, 0)
    at = shifted(gx.abs() + gy.abs(), 1)
    gx, gy = gx[1:-1, 1:-1], gy[1:-1, 1:-1]
    rival = torch.where(
        (gx < 0) == (gy < 0), at(-1, -1).maximum(at(1, 1)), at(-1, 1).maximum(at(1, -1))
    )
    rival = torch.where(12 * gx.abs() <= 5 * gy.abs(), at(-1, 0).maximum(at(1, 0)), rival)
    rival = torch.where(12 * gy.abs() <= 5 * gx.abs(), at(0, -1).maximum(at(0, 1)), rival)
    return sat_u8(torch.where(at(0, 0) >= rival, at(0, 0), 0))


@whole
def unsharp(src: Tensor) -> Tensor:
    gray = 0.299 * src[0] + 0.587 * src[1] + 0.114 * src[2]
    soft = separably(padded(gray, 3), [0.0366, 0.1113, 0.2167, 0.2708, 0.2167, 0.1113, 0.0366])
    return (2 * gray - soft) / gray.clamp(min=0.001) * src

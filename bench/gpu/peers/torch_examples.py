"""The pipelines of examples/, in PyTorch."""

from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor

from torch_helpers import (
    along,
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
    weighted,
    whole,
)


@whole
def blur(src: Tensor) -> Tensor:
    return (over_square(padded(src, 1).int(), 3) // 9).byte()


@whole
def channels(src: Tensor, weights: Tensor) -> Tensor:
    return weighted(padded(src, 2), weights, 5)


@whole
def conv3x3(src: Tensor, weights: Tensor) -> Tensor:
    return sat_u8(weighted(padded(src, 1).int(), weights.int(), 3).short() >> 4)


@fused
def grow(marker: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    grown = torch.minimum(mask, over_square(padded(marker, 1), 3, torch.maximum))
    return grown, (grown != marker).any()


@stepped
def converge(marker: Tensor, mask: Tensor) -> tuple[Tensor, int]:
    rounds, has_changed = 0, True
    while has_changed:
        marker, has_changed = grow(marker, mask)
        rounds += 1
    return marker, rounds


@whole
def demosaic(raw: Tensor) -> Tensor:
    at = shifted(padded(raw, 1, mirrors=True).int(), 1)
    own, beside, upright = at(0, 0), at(0, -1) + at(0, 1), at(-1, 0) + at(1, 0)
    across, down, cross = (beside + 1) >> 1, (upright + 1) >> 1, (beside + upright + 2) >> 2
    corners = (at(-1, -1) + at(-1, 1) + at(1, -1) + at(1, 1) + 2) >> 2
    red, blue = bayer(raw, own, across, down, corners), bayer(raw, corners, down, across, own)
    return torch.stack([red.byte(), bayer(raw, cross, own, own, cross).byte(), blue.byte()], -1)


@whole
def dilate(src: Tensor) -> Tensor:
    return over_square(padded(src, 1), 3, torch.maximum)


@whole
def downsample(src: Tensor) -> Tensor:
    return ((separably(padded(src, 1).int(), [1, 3, 3, 1])[::2, ::2] + 32) >> 6).byte()


@fused
def heat_step(u: Tensor, rate: Tensor | float) -> Tensor:
    ring = torch.cat([u[-2:-1], u[1:-1], u[1:2]])
    at = shifted(padded(ring, 1), 1)
    y, _ = coordinates(u)
    laplacian = at(-1, 0) + at(1, 0) + at(0, -1) + at(0, 1) - 4 * ring
    return torch.where((y > 0) & (y < len(u) - 1), ring + rate * laplacian, ring)


@stepped
def edge_rows(u: Tensor, rate: Tensor, steps: int) -> Tensor:
    return reduce(heat_step, [rate] * steps, u)


@stepped
def heat(u: Tensor, rate: float, steps: int) -> Tensor:
    return reduce(heat_step, [rate] * steps, u)


@whole
def equalize(src: Tensor) -> Tensor:
    values = src.flatten().long()
    counts = values.new_zeros(256, dtype=torch.int32)
    counts.scatter_add_(0, values, torch.ones_like(values, dtype=torch.int32))
    return (counts.cumsum(0) * 255 // src.numel()).byte()[src.long()]


@whole
def flux(
    cu_data: Tensor,
    p_data: Tensor,
    u_data: Tensor,
    cu_inner_y0: int,
    cu_inner_y1: int,
    cu_inner_x0: int,
    cu_inner_x1: int,
) -> Tensor:
    rows, x0, x1 = slice(cu_inner_y0, cu_inner_y1), cu_inner_x0, cu_inner_x1
    middle = 0.5 * (p_data[rows, x0:x1] + p_data[rows, x0 - 1 : x1 - 1])
    cu_data[rows, x0:x1] = middle * u_data[rows, x0:x1]
    return cu_data


@whole
def fir(samples: Tensor, taps: Tensor) -> Tensor:
    total = filtered(F.pad(samples, (15, 0)).int(), 0, taps.flip(0).int().unbind())
    return ((total.long() + (1 << 14)) >> 15).clamp(-32768, 32767).short()


@whole
def gaussian5(src: Tensor) -> Tensor:
    return ((separably(padded(src, 2).int(), [1, 4, 6, 4, 1]) + 128) >> 8).byte()


@whole
def half_chain(p: Tensor, q: Tensor) -> Tensor:
    left = (p.float() / (1 + p.float().abs())).half()
    return left * filtered(padded(q, 1, axes=1).float(), 0, [0.25, 0.5, 0.25]).half()


@whole
def harris(rgb: Tensor) -> Tensor:
    gray = padded((0.299 * rgb[..., 0] + 0.587 * rgb[..., 1] + 0.114 * rgb[..., 2]) / 255, 2)
    down, across = filtered(gray, 0, [1, 2, 1]), filtered(gray, 1, [1, 2, 1])
    gx, gy = down[:, 2:] - down[:, :-2], across[2:] - across[:-2]
    xx, yy, xy = over_square(gx * gx, 3), over_square(gy * gy, 3), over_square(gx * gy, 3)
    return xx * yy - xy * xy - 0.04 * (xx + yy) * (xx + yy)


@whole
def integral(src: Tensor) -> Tensor:
    return src.cumsum(1, dtype=torch.int32).cumsum(0, dtype=torch.int32)


@whole
def lut(a: Tensor, b: Tensor, table: Tensor) -> Tensor:
    return table[a.int() >> 5, b.int() >> 5]


def middle(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return a.minimum(b).maximum(a.maximum(b).minimum(c))


@whole
def median(src: Tensor) -> Tensor:
    rows = along(padded(src, 1), 0, 3)
    low, high = reduce(torch.minimum, rows), reduce(torch.maximum, rows)
    return middle(
        reduce(torch.maximum, along(low, 1, 3)),
        middle(*along(middle(*rows), 1, 3)),
        reduce(torch.minimum, along(high, 1, 3)),
    )


@whole
def nv12_to_rgb(luma: Tensor, chroma: Tensor) -> Tensor:
    y, x = coordinates(luma)
    gray = 298 * (luma.int() - 16) + 128
    u, v = (chroma[y // 2, x // 2].int() - 128).unbind(-1)
    colours = [gray + 409 * v, gray - 100 * u - 208 * v, gray + 516 * u]
    return torch.stack([sat_u8(colour >> 8) for colour in colours], -1)


@whole
def sobel(src: Tensor) -> Tensor:
    wide = padded(src, 1).int()
    down, across = filtered(wide, 0, [1, 2, 1]), filtered(wide, 1, [1, 2, 1])
    return sat_u8((across[2:] - across[:-2]).abs() + (down[:, 2:] - down[:, :-2]).abs())


@whole
def tone(src: Tensor, gamma: float) -> Tensor:
    return sat_u8((255 * (torch.arange(256, device=src.device) / 255) ** gamma).round())[src.int()]


@whole
def two_reductions(src: Tensor) -> tuple[Tensor, Tensor]:
    rows = src.sum(1, dtype=torch.int32)
    return rows, rows.max()


@whole
def warp(src: Tensor, map_x: Tensor, map_y: Tensor) -> Tensor:
    def blend(a: Tensor, b: Tensor, place: Tensor) -> Tensor:
        return a.int() * (256 - (place & 255)) + b.int() * (place & 255)

    top, left = map_y >> 8, map_x >> 8
    upper, lower = (
        blend(clamped_read(src, y, left), clamped_read(src, y, left + 1), map_x)
        for y in (top, top + 1)
    )
    return ((blend(upper, lower, map_y) + (1 << 15)) >> 16).byte()

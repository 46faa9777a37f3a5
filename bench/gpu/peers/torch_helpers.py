"""What the peers share. A peer's function has the name of its pipeline."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

import torch
from torch import Tensor

Peer = Callable[..., Any]
PEERS: dict[str, dict[str, Peer]] = defaultdict(dict)


def fused(function: Peer) -> Peer:
    compiled: Peer = torch.compile(function, fullgraph=True, dynamic=False)
    return compiled


def whole(function: Peer) -> Peer:
    """A peer that is compiled as one graph."""
    PEERS[function.__name__]["torch.compile"] = fused(function)
    return function


def stepped(function: Peer) -> Peer:
    """A peer that is a loop in Python around compiled steps."""
    PEERS[function.__name__]["torch.compile"] = function
    return function


def padded(image: Tensor, margin: int, mirrors: bool = False, axes: int = 2) -> Tensor:
    """With a border of `clamp` or `mirror` on its last axes."""
    for axis in range(-axes, 0):
        last = image.shape[axis] - 1
        at = torch.arange(-margin, last + 1 + margin, device=image.device)
        image = image.index_select(
            axis, last - (last - at.abs()).abs() if mirrors else at.clamp(0, last)
        )
    return image


def shifted(image: Tensor, margin: int) -> Callable[[int, int], Tensor]:
    """Reads at an offset from each pixel that is `margin` inside the image."""
    height, width = image.shape[-2] - 2 * margin, image.shape[-1] - 2 * margin
    return lambda j, i: image[..., margin + j :, margin + i :][..., :height, :width]


def along(image: Tensor, axis: int, count: int) -> list[Tensor]:
    """The taps of a window on one axis, which shrinks it."""
    return [image.narrow(axis, k, image.shape[axis] - count + 1) for k in range(count)]


def total(terms: Iterable[Tensor]) -> Tensor:
    return reduce(torch.add, terms)


def filtered(image: Tensor, axis: int, taps: Sequence[Any]) -> Tensor:
    return total(tap * each for tap, each in zip(taps, along(image, axis, len(taps)), strict=True))


def separably(image: Tensor, taps: Sequence[Any]) -> Tensor:
    return filtered(filtered(image, -2, taps), -1, taps)


def over_square(image: Tensor, side: int, combine: Peer = torch.add) -> Tensor:
    return reduce(combine, along(reduce(combine, along(image, -2, side)), -1, side))


def weighted(image: Tensor, weights: Any, side: int) -> Tensor:  # noqa: ANN401
    return total(
        filtered(row, -1, [weights[j][i] for i in range(side)])
        for j, row in enumerate(along(image, -2, side))
    )


def coordinates(image: Tensor) -> tuple[Tensor, Tensor]:
    y, x = (torch.arange(n, dtype=torch.int32, device=image.device) for n in image.shape[-2:])
    return y[:, None], x[None, :]


def clamped_read(image: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return image[..., y.clamp(0, image.shape[-2] - 1), x.clamp(0, image.shape[-1] - 1)]


def sat_u8(value: Tensor) -> Tensor:
    return value.clamp(0, 255).to(torch.uint8)


def bayer(like: Tensor, red: Tensor, beside: Tensor, below: Tensor, blue: Tensor) -> Tensor:
    """Chooses by a pixel's place in an RGGB square."""
    y, x = coordinates(like)
    is_left = x % 2 == 0
    return torch.where(
        y % 2 == 0, torch.where(is_left, red, beside), torch.where(is_left, below, blue)
    )

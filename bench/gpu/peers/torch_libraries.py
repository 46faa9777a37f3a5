"""NVIDIA's libraries, where one does a pipeline's job. On a CPU, PyTorch calls others instead."""

import ctypes
import os
from ctypes import c_int, c_size_t, c_void_p
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from torch_applications import conv_layer
from torch_helpers import PEERS, Peer
from torch_workloads import matmul

#: CUB says so if it needs more.
SCRATCH_BYTES = 2**25


def channels(src: Tensor, weights: Tensor) -> Tensor:
    planes = F.pad(src[:, None], (2, 2, 2, 2), mode="replicate")
    return F.conv2d(planes, weights[None, None])[:, 0]


def lu(A: Tensor) -> Tensor:
    """A CPU must look for pivots, but takes none from a diagonally dominant matrix."""
    factors: Tensor = torch.linalg.lu_factor_ex(A, pivot=not A.is_cuda).LU
    return factors


def trisolv(L: Tensor, b: Tensor) -> Tensor:
    x: Tensor = torch.linalg.solve_triangular(L, b[:, None], upper=False)[:, 0]
    return x


@cache
def cub_library() -> ctypes.CDLL:
    return ctypes.CDLL(os.path.join(os.environ["SLUICE_PEER_LIBRARIES"], "cub_peers.so"))


def call_cub(name: str, src: Tensor, *results: Tensor) -> None:
    if not src.is_cuda:
        raise NotImplementedError("CUB needs a GPU")
    scratch = src.new_empty(SCRATCH_BYTES, dtype=torch.uint8)
    error = getattr(cub_library(), name)(
        c_void_p(scratch.data_ptr()),
        c_size_t(SCRATCH_BYTES),
        c_void_p(torch.cuda.current_stream().cuda_stream),
        *(c_void_p(each.data_ptr()) for each in (src, *results)),
        *map(c_int, src.shape),
    )
    if error != 0:
        raise RuntimeError(f"CUB failed with CUDA's error {error}")


def cumsum(src: Tensor) -> Tensor:
    dst = torch.empty_like(src)
    call_cub("cub_cumsum", src, dst)
    return dst


def equalize(src: Tensor) -> Tensor:
    counts, dst = src.new_empty(256, dtype=torch.int32), torch.empty_like(src)
    call_cub("cub_equalize", src, counts, dst)
    return dst


def two_reductions(src: Tensor) -> tuple[Tensor, Tensor]:
    rows, largest = src.new_empty(len(src), dtype=torch.int32), src.new_empty((), dtype=torch.int32)
    call_cub("cub_two_reductions", src, rows, largest)
    return rows, largest


LIBRARIES: dict[str, list[Peer]] = {
    "cuBLAS": [matmul, trisolv],
    "cuDNN": [channels, conv_layer],
    "cuSOLVER": [lu],
    "CUB": [cumsum, equalize, two_reductions],
}
for library, peers in LIBRARIES.items():
    for peer in peers:
        # The library goes first, so that a slow compilation does not lose its check.
        PEERS[peer.__name__] = {library: peer, **PEERS[peer.__name__]}

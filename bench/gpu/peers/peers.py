"""Each pipeline's peers, as a bundle's runner asks for them."""

import torch_applications  # noqa: F401
import torch_examples  # noqa: F401
import torch_libraries  # noqa: F401
import torch_workloads  # noqa: F401
from torch_helpers import PEERS

__all__ = ["PEERS"]

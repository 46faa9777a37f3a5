"""Sluice's pipelines as functions on arrays.

blurred = sluice.load("blur.pipe", target="c").blur(image)
"""

from ._device_array import DeviceArray, to_device
from ._errors import ArgumentError, CompileError, Error, MissingToolError, RunError, SluiceWarning
from ._module import Module, load
from ._pipeline import Pipeline
from ._source import Report

__all__ = [
    "ArgumentError",
    "CompileError",
    "DeviceArray",
    "Error",
    "MissingToolError",
    "Module",
    "Pipeline",
    "Report",
    "RunError",
    "SluiceWarning",
    "load",
    "to_device",
]

# Tracebacks and pickles then have the public names.
for _name in __all__:
    globals()[_name].__module__ = __name__

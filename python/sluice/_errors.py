"""What the package raises."""


class Error(Exception):
    """Any failure of Sluice's. Its text is the compiler's or the runtime's."""


class CompileError(Error):
    """A fault in a .pipe file, or in C that it needs."""


class ArgumentError(Error, TypeError, ValueError):
    """An argument that is missing, or has the wrong type, shape or value. Nothing was written."""


class MissingToolError(Error):
    """A toolchain or a device is missing."""


class RunError(Error):
    """The device failed, or memory ran out."""


class SluiceWarning(UserWarning):
    """A warning of the compiler's, or the notice that `cuda` is emulated."""

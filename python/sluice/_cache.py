"""Built libraries, kept by the content of all that they were made from.

KEY.paths lists the other files that the build read or looked for. KEY covers the source, the
options and the tools. DIGEST.so is the library, and DIGEST covers KEY and those files.
"""

import ctypes
import hashlib
import os
import re
import shutil
import tempfile
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from ._errors import CompileError, MissingToolError, SluiceWarning
from ._source import Source, compiler

MOST_BYTES = 256 << 20


@cache
def gpus() -> tuple[bytes, ...]:
    """The name of each CUDA device."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return ()
    count, name = ctypes.c_int(), ctypes.create_string_buffer(256)
    if driver.cuInit(0) != 0 or driver.cuDeviceGetCount(ctypes.byref(count)) != 0:
        return ()
    return tuple(name.value for i in range(count.value) if not driver.cuDeviceGetName(name, 256, i))


def is_emulated(source: Source) -> bool:
    return source.target == "cuda" and not gpus()


@cache
def _processor() -> str:
    """`-march=native` means another thing on each machine that shares a home folder."""
    with open("/proc/cpuinfo") as lines:
        return next((line for line in lines if line.startswith(("flags", "Features"))), "")


def _identity(program: str) -> tuple[str, int, int] | None:
    path = shutil.which(program)
    return None if path is None else (path, (file := os.stat(path)).st_size, file.st_mtime_ns)


def _tools(target: str) -> list[object]:
    commands = [os.environ.get("CC") or "cc"]
    if target == "cuda":
        commands.append("nvcc" if gpus() else os.environ.get("CXX") or "c++")
    # The second word counts too, for a launcher such as `ccache gcc`.
    programs = [str(compiler()), *(word for each in commands for word in each.split()[:2])]
    searched = [os.environ.get(name) for name in ("CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH")]
    device = gpus() if target == "cuda" else _processor()
    return [commands, searched, device, *map(_identity, programs)]


def _content(path: str | bytes) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return None


def _key(source: Source) -> str:
    text = _content(source.path) or b""
    stands_alone = not re.search(rb"\b(use|import)\b", text)
    options = replace(source, path=os.path.basename(source.path)) if stands_alone else source
    return hashlib.sha256(ascii([options, _tools(source.target)]).encode() + text).hexdigest()


def _digest(key: str, paths: list[bytes]) -> str:
    digest = hashlib.sha256(key.encode())
    for path in paths:
        content = _content(path)
        digest.update(
            path + (b"\0" if content is None else b"\1" + hashlib.sha256(content).digest())
        )
    return digest.hexdigest()


@dataclass(frozen=True)
class Version:
    """The state of a source and of what it needs, when they were built."""

    paths: list[bytes]
    digest: str

    def is_current(self, source: Source) -> bool:
        return _digest(_key(source), self.paths) == self.digest


def _folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(home, "sluice/python").absolute()


def _store(path: Path, content: bytes) -> None:
    """Another process sees all of the file or none."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    os.replace(file.name, path)


def _prune() -> None:
    room = MOST_BYTES
    for entry in sorted(os.scandir(_folder()), key=lambda each: -each.stat().st_atime):
        room -= entry.stat().st_size
        if room < 0:
            os.unlink(entry)


def _changed_since(paths: list[bytes], start: int) -> bool:
    return any(os.path.exists(path) and os.stat(path).st_ctime_ns > start for path in paths)


def _build(source: Source, key: str, scratch: Path) -> tuple[ctypes.CDLL, Version]:
    start = scratch.stat().st_ctime_ns
    flags = [f"--link={path}" for path in source.link] + ["--emulate"] * is_emulated(source)
    built = scratch / "library.so"
    listing, messages = source.run("python-library", source.target, "-o", str(built), *flags)
    if messages:
        warnings.warn(messages, SluiceWarning, stacklevel=6)
    paths = listing.split(b"\0")[:-1]
    version = Version(paths, _digest(key, paths))
    if _key(source) != key or _changed_since(paths, start):
        # A file was saved during the build, which may have read either text.
        version = Version(paths, "")
    else:
        # A cache that cannot be written costs only time.
        with suppress(OSError):
            _store(_folder() / f"{version.digest}.so", built.read_bytes())
            _store(_folder() / f"{key}.paths", listing)
            _prune()
            return ctypes.CDLL(str(_folder() / f"{version.digest}.so")), version
    try:
        # The loader knows a library by its path, and a temporary folder's name may come again.
        return ctypes.CDLL(str(built.rename(scratch / f"{os.urandom(16).hex()}.so"))), version
    except OSError as error:
        kind = MissingToolError if "cannot open" in str(error) else CompileError
        raise kind(f"the built code does not load: {error}") from None


def library_for(source: Source) -> tuple[ctypes.CDLL, Version]:
    key = _key(source)
    with suppress(OSError):
        paths = (_folder() / f"{key}.paths").read_bytes().split(b"\0")[:-1]
        version = Version(paths, _digest(key, paths))
        return ctypes.CDLL(str(_folder() / f"{version.digest}.so")), version
    with tempfile.TemporaryDirectory(prefix="sluice-") as scratch:
        return _build(source, key, Path(scratch))

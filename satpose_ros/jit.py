"""Inner loops that Numba compiles, once, into the user's cache folder.

A `kernel` is compiled for its annotated types alone, so a wrong array is an error and never a pause to
compile.
"""

import hashlib
import inspect
import logging
import os
from collections.abc import Callable
from functools import cache, update_wrapper
from pathlib import Path
from typing import Annotated, Any, Generic, ParamSpec, TypeVar, get_args, get_type_hints

import numba
import numpy as np
from numba import types

Doubles1 = Annotated[np.ndarray, types.float64[::1]]
Doubles2 = Annotated[np.ndarray, types.float64[:, ::1]]
Doubles3 = Annotated[np.ndarray, types.float64[:, :, ::1]]
Floats1 = Annotated[np.ndarray, types.float32[::1]]
Floats2 = Annotated[np.ndarray, types.float32[:, ::1]]
Floats3 = Annotated[np.ndarray, types.float32[:, :, ::1]]
Ints1 = Annotated[np.ndarray, types.int32[::1]]
Ints2 = Annotated[np.ndarray, types.int32[:, ::1]]
Flags1 = Annotated[np.ndarray, types.boolean[::1]]
Flags2 = Annotated[np.ndarray, types.boolean[:, ::1]]
Bytes2 = Annotated[np.ndarray, types.uint8[:, ::1]]
# Any 8-bit image, or a window on one.
Pixels = Annotated[np.ndarray, types.Array(types.uint8, 2, "A", readonly=True)]

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
# Sums may be reordered, which lets them vectorise. Comparisons with NaN keep their meaning.
_OPTIONS = {
    "fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"},
    "error_model": "numpy",
    "nogil": True,
    "no_cfunc_wrapper": True,
}

P = ParamSpec("P")
R = TypeVar("R")

_log = logging.getLogger(__name__)
_kernels: list["Kernel"] = []


def cache_root() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "satpose_ros"


def inner(function: Callable[P, R]) -> Callable[P, R]:
    """A function for kernels to call."""
    return numba.njit(**_OPTIONS)(function)  # type: ignore[call-overload]


class Kernel(Generic[P, R]):
    def __init__(self, function: Callable[P, R]) -> None:
        self._function, self._compiled = function, None
        update_wrapper(self, function)
        _kernels.append(self)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return (self._compiled or self.load())(*args, **kwargs)

    def load(self) -> Any:
        if self._compiled is None:
            hints = get_type_hints(self._function, include_extras=True)
            signature = tuple(_numba_type(hint) for name, hint in hints.items() if name != "return")
            before, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(self._folder)  # type: ignore[attr-defined]
            try:
                dispatcher = numba.njit(cache=_writable(self._folder), **_OPTIONS)(self._function)  # type: ignore[call-overload]
            finally:
                numba.config.CACHE_DIR = before  # type: ignore[attr-defined]
            dispatcher.compile(signature)
            dispatcher.disable_compile()
            self._compiled = dispatcher
        return self._compiled

    @property
    def is_ready(self) -> bool:
        return self._compiled is not None or any(self._folder.glob("*/*.nbc"))

    @property
    def _folder(self) -> Path:
        function = self._function
        return cache_root() / "kernels" / f"{function.__name__}-{_digest(inspect.getmodule(function))}"


kernel = Kernel


def load_kernels() -> None:
    """Have every imported kernel ready, so that no frame waits for the compiler."""
    missing = [one for one in _kernels if not one.is_ready]
    if missing:
        _log.warning(
            "first start: compiling %d kernels into %s, in under a minute", len(missing), cache_root()
        )
    for done, one in enumerate(missing, 1):
        one.load()
        _log.info("compiled %d of %d kernels", done, len(missing))
    for one in _kernels:
        one.load()


def _numba_type(hint: Any) -> Any:
    if hint in _SCALARS:
        return _SCALARS[hint]
    if hasattr(hint, "_fields"):
        members = get_type_hints(hint, include_extras=True).values()
        return types.BaseTuple.from_types([_numba_type(member) for member in members], hint)
    return get_args(hint)[1]


@cache
def _digest(module: Any) -> str:
    """Numba watches only a kernel's own file. This also covers the files of the functions that it calls."""
    called = {inspect.getmodule(one.py_func) for one in vars(module).values() if hasattr(one, "py_func")}
    others = sorted(_digest(other) for other in called - {module})
    text = "".join([module.__file__, inspect.getsource(module), numba.__version__, *others])
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _writable(folder: Path) -> bool:
    """A service may have no home folder. It then compiles at every start."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)

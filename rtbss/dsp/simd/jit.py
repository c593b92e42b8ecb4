"""The one way rtbss compiles a kernel."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba

from rtbss.dsp.simd.pipeline import Pipeline

_ROOT = Path(__file__).parents[3]
_IMPORT = re.compile(rb"^from (rtbss\.[\w.]+) import", re.MULTILINE)
# All of fastmath but "nnan" and "ninf", which would make checks for bad input vanish.
FAST_MATH = ("reassoc", "contract", "arcp", "nsz", "afn")


@cache
def source_digest(file: Path) -> bytes:
    """Hash a module together with every rtbss module that it imports names from, at any depth."""
    source = file.read_bytes()
    imported = [_ROOT / (name.decode().replace(".", "/") + ".py") for name in _IMPORT.findall(source)]
    return hashlib.sha256(source + b"".join(source_digest(path) for path in imported if path.exists())).digest()


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    return numba.njit(function, fastmath=set(FAST_MATH), error_model="numpy", pipeline_class=Pipeline, **options)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It releases the GIL and is cached on disk.

    numba stamps a cached kernel with its own file alone, and would run stale code after an edit to a helper in
    another file. So the cache's folder is named for the helpers' files too, if they are imported by name
    (`from rtbss.x.y import z`). Where that folder cannot be written, numba takes the user's cache.
    """
    file, usual = Path(function.__code__.co_filename), numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(Path(usual or file.parent / "__pycache__", source_digest(file).hex()[:12]))
    try:
        return _compile(function, nogil=True, no_cfunc_wrapper=True, cache=True)
    except RuntimeError:  # numba found no folder that it may write in, so each run compiles
        return _compile(function, nogil=True, no_cfunc_wrapper=True)
    finally:
        numba.config.CACHE_DIR = usual


def specialised(compiled: Any, *arguments: Any) -> Callable[..., Any]:
    """A `kernel` for arguments of just these types, which it then takes on trust.

    numba otherwise works out every argument's type at each call: 10 microseconds for sixty arrays.
    """
    return compiled.compile(tuple(map(numba.typeof, arguments)))


def inline(function: Callable[..., Any]) -> Any:
    """Compile a helper that only kernels call. LLVM inlines it there."""
    return _compile(function, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def subroutine(function: Callable[..., Any]) -> Any:
    """As `inline`, for a large helper that a kernel calls in several places: it is made into machine code once."""
    return _compile(function, no_cpython_wrapper=True, no_cfunc_wrapper=True)

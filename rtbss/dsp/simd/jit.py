"""The one way rtbss compiles a kernel."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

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


class _Cache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """As numba's, which first imports its whole compiler: 0.2 s. A cached kernel needs only the runtime."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    return numba.njit(function, fastmath=set(FAST_MATH), error_model="numpy", **options)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It releases the GIL and is cached on disk.

    numba stamps a cached kernel with its own file alone, and would run stale code after an edit to a
    helper in another file. So import helpers by name (`from rtbss.x.y import z`): their files join the stamp.
    """
    compiled = _compile(function, nogil=True, no_cfunc_wrapper=True)
    with suppress(RuntimeError):  # numba found no folder that it may write in, so each run compiles
        compiled._cache = _Cache(function)
        compiled._cache._cache_file._source_stamp = source_digest(Path(function.__code__.co_filename))
    return compiled


def inline(function: Callable[..., Any]) -> Any:
    """Compile a helper that only kernels call. LLVM inlines it there."""
    return _compile(function, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)

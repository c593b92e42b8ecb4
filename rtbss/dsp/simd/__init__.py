"""The vector type that kernels are written in, and the compiler's plumbing."""

import os

# numba raises thousands of errors to itself as it infers types, and colouring them takes a second of a first run.
os.environ.setdefault("NUMBA_DISABLE_ERROR_MESSAGE_HIGHLIGHTING", "1")

"""The vector type that kernels are written in, and the compiler's plumbing."""

"""The minimiser, and the likelihood profiled in the signal strength."""

from limitscan.fitting.precompile import compile_kernels

__all__ = ["compile_kernels"]

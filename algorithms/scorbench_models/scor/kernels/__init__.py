"""Compiled kernels and SIMD primitives of the SCoR models."""

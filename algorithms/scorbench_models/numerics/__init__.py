"""JIT compilation, top-k selection, grouping and linear algebra."""

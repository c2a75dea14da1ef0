"""Thread pools, memory limits, file hashes and error types."""

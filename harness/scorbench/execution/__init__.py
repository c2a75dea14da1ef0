"""Execution of a sweep's runs: in the calling process, in worker processes, or on a cluster."""

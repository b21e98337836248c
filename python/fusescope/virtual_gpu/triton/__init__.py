"""Runs Triton's kernels on the CPU, from the IR that Triton itself compiled them to.

`ttir` reads that IR. `interpreter` runs many programs of a grid at once, as tensors with one more dimension,
and `arithmetic` and `tiles` have its ops. `launcher` stands where Triton would call the driver.
"""

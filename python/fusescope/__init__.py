"""Fusescope from inside Python: `with fusescope.record("run.fscope"):`. See docs/recording.md.

The other modules are what must run inside Python to watch PyTorch. This one imports none of them, nor
PyTorch.
"""

from fusescope.region import Recording, record, step, use_virtual_gpu

__all__ = ["Recording", "record", "step", "use_virtual_gpu"]

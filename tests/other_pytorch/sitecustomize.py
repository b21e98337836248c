"""PyTorch 2.16 has TorchScript but not its public names. scripts/test-pytorch puts them back."""

import importlib.abc
import importlib.machinery
import sys

NAMES = {
    "_script": ["script", "interface"],
    "_trace": ["trace", "trace_module"],
    "_serialization": ["load", "save"],
    "_freeze": ["freeze", "optimize_for_inference"],
    "_async": ["fork", "wait"],
    "_fuser": ["set_fusion_strategy"],
}


class Loader(importlib.machinery.SourceFileLoader):
    def exec_module(self, jit):
        super().exec_module(jit)
        for module, names in NAMES.items():
            for name in names:
                if not hasattr(jit, name) and hasattr(getattr(jit, module), name):
                    setattr(jit, name, getattr(getattr(jit, module), name))


class Finder(importlib.abc.MetaPathFinder):
    """It waits for the program to import PyTorch, since the virtual GPU must come first."""

    def find_spec(self, name, path, target=None):
        if name != "torch.jit":
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        spec.loader = Loader(name, spec.origin)
        return spec


sys.meta_path.insert(0, Finder())

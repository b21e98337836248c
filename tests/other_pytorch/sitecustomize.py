"""PyTorch 2.16 has TorchScript but not its public names. scripts/test-pytorch puts them back."""

import torch

for module, names in {
    "_script": ["script", "interface"],
    "_trace": ["trace", "trace_module"],
    "_serialization": ["load", "save"],
    "_freeze": ["freeze", "optimize_for_inference"],
    "_async": ["fork", "wait"],
    "_fuser": ["set_fusion_strategy"],
}.items():
    for name in names:
        if not hasattr(torch.jit, name) and hasattr(getattr(torch.jit, module), name):
            setattr(torch.jit, name, getattr(getattr(torch.jit, module), name))

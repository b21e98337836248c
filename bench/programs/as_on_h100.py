"""ViT-B/16 or Qwen 0.5B, as in two public traces from an H100: as_on_h100.py vit|qwen [TRACE]

With TRACE it saves torch.profiler's trace of a settled call, and prints the peak of allocated memory.
"""

import sys

import torch
from transformers import Qwen2Config, Qwen2Model, ViTConfig, ViTModel

# The PyTorch of those traces did not yet prefer cuDNN's attention.
torch.backends.cuda.enable_cudnn_sdp(False)
torch.set_default_dtype(torch.bfloat16)
with torch.device("cuda"):
    if sys.argv[1] == "vit":
        model, inputs = ViTModel(ViTConfig()), torch.randn(4, 3, 224, 224, dtype=torch.float32)
    else:
        config = Qwen2Config(
            hidden_size=1024,
            intermediate_size=2816,
            num_hidden_layers=24,
            num_attention_heads=16,
            num_key_value_heads=16,
        )
        model, inputs = Qwen2Model(config), torch.randint(1000, (16, 559))
model.eval()
with torch.inference_mode():
    for _ in range(3 if sys.argv[2:] else 6):
        model(inputs)
    if sys.argv[2:]:
        with torch.profiler.profile() as profiler:
            model(inputs)
        profiler.export_chrome_trace(sys.argv[2])
print(torch.cuda.max_memory_allocated())

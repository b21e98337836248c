"""Three training steps of Llama 3 8B in bfloat16, written for one GPU.

    llama_8b.py [LENGTH] [compile] [checkpoint]

On a virtual H100 it peaks at about 60 GiB with the default length, and runs out of memory at 8192.
"""

import sys

import torch
from transformers import LlamaConfig, LlamaForCausalLM

length = int(sys.argv[1]) if sys.argv[1:] else 2048
config = LlamaConfig(
    hidden_size=4096,
    intermediate_size=14336,
    num_hidden_layers=32,
    num_attention_heads=32,
    num_key_value_heads=8,
    vocab_size=128256,
    use_cache=False,
)
torch.set_default_dtype(torch.bfloat16)
with torch.device("cuda"):
    model = LlamaForCausalLM(config)
torch.set_default_dtype(torch.float32)
optimizer = torch.optim.AdamW(model.parameters(), fused=True)
if "checkpoint" in sys.argv:
    model.gradient_checkpointing_enable()
if "compile" in sys.argv:
    for layer in model.model.layers:
        layer.compile()
for _ in range(3):
    tokens = torch.randint(config.vocab_size, (1, length)).cuda()
    model(input_ids=tokens, labels=tokens).loss.backward()
    optimizer.step()
    optimizer.zero_grad()
print(f"{torch.cuda.max_memory_allocated() / 2**30:.1f} GiB")

"""Two training steps of Llama 3 70B for 64 GPUs, with FSDP2 and checkpointing: llama_70b_fsdp.py [compile]

With PyTorch's fake process group in NCCL's place, rank 0 of a virtual H100 peaks at 40.1 GiB.
"""

import sys

import torch
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from transformers import LlamaConfig, LlamaForCausalLM

torch.distributed.init_process_group("nccl")
config = LlamaConfig(
    hidden_size=8192,
    intermediate_size=28672,
    num_hidden_layers=80,
    num_attention_heads=64,
    num_key_value_heads=8,
    vocab_size=128256,
    use_cache=False,
)
with torch.device("meta"):
    model = LlamaForCausalLM(config)
for index, layer in enumerate(model.model.layers):
    if "compile" in sys.argv:
        layer.compile()
    # Dynamo makes no graph of a layer with Transformers' own checkpointing inside it.
    model.model.layers[index] = checkpoint_wrapper(layer)
for module in [*model.model.layers, model]:
    fully_shard(module, mp_policy=MixedPrecisionPolicy(torch.bfloat16, torch.float32))
model.to_empty(device="cuda").train()
optimizer = torch.optim.AdamW(model.parameters(), fused=True)
for _ in range(2):
    tokens = torch.randint(config.vocab_size, (1, 8192)).cuda()
    model(input_ids=tokens, labels=tokens).loss.backward()
    optimizer.step()
    optimizer.zero_grad()
print(f"{torch.cuda.max_memory_allocated() / 2**30:.1f} GiB")

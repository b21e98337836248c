"""FSDP2 in mixed precision, with each layer compiled. torchrun starts it."""

import harness
import torch
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from training import join_job, train
from transformers import LlamaConfig, LlamaForCausalLM

join_job()
model = LlamaForCausalLM(LlamaConfig(**harness.llama_settings(), use_cache=False))
mesh = torch.distributed.device_mesh.init_device_mesh(harness.DEVICE, (torch.distributed.get_world_size(),))
for layer in model.model.layers:
    layer.compile()
for module in [*model.model.layers, model]:
    fully_shard(module, mesh=mesh, mp_policy=MixedPrecisionPolicy(torch.bfloat16, torch.float32))
train(model)
torch.distributed.destroy_process_group()

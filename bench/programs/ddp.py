"""DistributedDataParallel, compiled. torchrun starts it."""

import harness
import torch
from training import join_job, train
from transformers import LlamaConfig, LlamaForCausalLM

join_job()
model = LlamaForCausalLM(LlamaConfig(**harness.llama_settings(), use_cache=False)).to(harness.DEVICE)
train(torch.compile(torch.nn.parallel.DistributedDataParallel(model)))
torch.distributed.destroy_process_group()

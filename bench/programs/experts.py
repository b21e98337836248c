"""Trains a mixture of experts in bfloat16, compiled."""

import harness
import torch
from training import train
from transformers import MixtralConfig, MixtralForCausalLM

config = MixtralConfig(**harness.llama_settings(), num_local_experts=4, use_cache=False)
train(torch.compile(MixtralForCausalLM(config).to(harness.DEVICE, torch.bfloat16).train()))

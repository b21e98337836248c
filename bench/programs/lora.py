"""A LoRA fine-tune with dropout and gradient checkpointing, compiled."""

import harness
import torch
from peft import LoraConfig, get_peft_model
from training import train
from transformers import LlamaConfig, LlamaForCausalLM

base = LlamaForCausalLM(LlamaConfig(**harness.llama_settings(), use_cache=False))
base.gradient_checkpointing_enable({"use_reentrant": False})
model = get_peft_model(base, LoraConfig(r=8, lora_dropout=0.05, target_modules=["q_proj", "v_proj"]))
train(torch.compile(model.to(harness.DEVICE).train()), rate=1e-2)

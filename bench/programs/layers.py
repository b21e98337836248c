"""A Llama of 32 narrow layers that are compiled one by one, whose step is nearly all the host's work."""

import harness
from training import train
from transformers import LlamaConfig, LlamaForCausalLM

settings = {**harness.llama_settings(), "num_hidden_layers": 32}
model = LlamaForCausalLM(LlamaConfig(**settings, use_cache=False)).to(harness.DEVICE)
for layer in model.model.layers:
    layer.compile()
train(model)

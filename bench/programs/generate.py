"""Greedy decoding with a static cache, for which Transformers compiles the model with CUDA graphs."""

import harness
from transformers import CompileConfig, LlamaConfig, LlamaForCausalLM

model = LlamaForCausalLM(LlamaConfig(**harness.llama_settings())).to(harness.DEVICE).eval()
prompt = harness.tokens()[:, :12].to(harness.DEVICE)
compiling = CompileConfig()
compiling._compile_all_devices = True  # So that a run on the CPU does the same work.
for _ in range(harness.STEPS):
    text = model.generate(
        prompt,
        min_new_tokens=6,
        max_new_tokens=6,
        do_sample=False,
        cache_implementation="static",
        compile_config=compiling,
        pad_token_id=0,
    )
    harness.end_step(text)

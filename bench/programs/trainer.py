"""Transformers' Trainer in bfloat16, compiled unless it is given the word `eager`."""

import sys
import tempfile
from typing import Any

import harness
import torch
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainerCallback, TrainingArguments


class EndStep(TrainerCallback):
    def on_log(self, *_: Any, logs: Any, **__: Any) -> None:
        if "loss" in logs:
            harness.end_step(torch.tensor(float(logs["loss"])))


model = LlamaForCausalLM(LlamaConfig(**harness.llama_settings(), use_cache=False))
batch = harness.tokens()
rows = [{"input_ids": row, "labels": row} for row in batch] * harness.STEPS
with tempfile.TemporaryDirectory() as folder:
    arguments = TrainingArguments(
        folder,
        per_device_train_batch_size=len(batch),
        max_steps=harness.STEPS,
        learning_rate=1e-3,
        logging_steps=1,
        bf16=True,
        torch_compile="eager" not in sys.argv,
        use_cpu=harness.DEVICE == "cpu",
        disable_tqdm=True,
    )
    Trainer(model, arguments, train_dataset=rows, callbacks=[EndStep()]).train()

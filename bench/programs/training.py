"""The loop of the programs that train a language model by hand."""

from typing import Any

import harness
import torch


def train(model: Any, rate: float = 1e-3) -> None:
    optimizer = torch.optim.AdamW([each for each in model.parameters() if each.requires_grad], lr=rate)
    batch = harness.tokens()
    for _ in range(harness.STEPS):
        tokens = batch.to(harness.DEVICE)
        loss = model(input_ids=tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        harness.end_step(loss)


def join_job() -> None:
    torch.distributed.init_process_group("nccl" if harness.DEVICE == "cuda" else "gloo")
    if harness.DEVICE == "cuda":
        torch.cuda.set_device(torch.distributed.get_node_local_rank())

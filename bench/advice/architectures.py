"""Tiny models of Transformers and timm, compiled as their users do: `architectures.py NAME USE BACKEND`."""

import sys
from typing import Any

SIZES = {
    "vocab_size": 128,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "pad_token_id": 0,
}
LLAMA = {"intermediate_size": 64, "num_key_value_heads": 1, "head_dim": 16}
DECODERS: dict[str, dict[str, Any]] = {
    "llama": LLAMA,
    "qwen3": LLAMA,
    "gemma2": {**LLAMA, "sliding_window": 8},
    "mixtral": {**LLAMA, "num_local_experts": 4},
    "phi3": {"intermediate_size": 64},
    "gpt2": {},
    "gpt_neox": {"intermediate_size": 64},
    "opt": {"ffn_dim": 64, "word_embed_proj_dim": 32},
    "bloom": {},
    "mamba": {"state_size": 4},
}
TRANSLATORS: dict[str, dict[str, Any]] = {
    "t5": {"d_ff": 64, "d_kv": 16, "num_decoder_layers": 2, "decoder_start_token_id": 0},
    "bart": {"encoder_ffn_dim": 64, "decoder_ffn_dim": 64, "decoder_layers": 2, "decoder_attention_heads": 2},
}
ENCODERS: dict[str, dict[str, Any]] = {
    "bert": {"intermediate_size": 64},
    "longformer": {"intermediate_size": 64, "attention_window": 8},
}
VISION: dict[str, dict[str, Any]] = {
    "test_resnet": {},
    "test_efficientnet": {},
    "test_convnext": {},
    "test_nfnet": {},
    "test_vit": {"img_size": 32},
    "swin_tiny_patch4_window7_224": {"img_size": 32, "embed_dim": 12, "depths": (2, 2), "num_heads": (1, 2)},
}
USES = {
    **dict.fromkeys([*DECODERS, *TRANSLATORS], ("train", "generate")),
    **dict.fromkeys([*ENCODERS, *VISION], ("train",)),
}


def language_model(name: str) -> Any:
    import transformers

    kinds = DECODERS, TRANSLATORS, ENCODERS
    makers = "AutoModelForCausalLM", "AutoModelForSeq2SeqLM", "AutoModelForMaskedLM"
    settings, maker = next(
        (kind[name], maker) for kind, maker in zip(kinds, makers, strict=True) if name in kind
    )
    return getattr(transformers, maker).from_config(
        transformers.AutoConfig.for_model(name, **SIZES, **settings)
    )


def train(name: str, backend: str) -> None:
    """Batches are padded to their longest text, and an epoch's last batch of images is smaller."""
    import torch

    if name in VISION:
        import timm

        model = timm.create_model(name, num_classes=10, **VISION[name])
    else:
        model = language_model(name)
    compiled = torch.compile(model.train(), backend=backend)
    optimizer = torch.optim.AdamW(model.parameters())
    for size in (4, 4, 3, 5, 5, 5, 5):
        if name in VISION:
            loss = torch.nn.functional.cross_entropy(
                compiled(torch.randn(size, 3, 32, 32)), torch.arange(size)
            )
        else:
            ids = torch.randint(3, 128, (2, 8 * size))
            loss = compiled(input_ids=ids, attention_mask=torch.ones_like(ids), labels=ids).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()


def generate(name: str, backend: str) -> None:
    import torch

    model = language_model(name).eval()
    model.forward = torch.compile(model.forward, backend=backend)
    for length in (5, 7):
        ids = torch.randint(3, 128, (1, length))
        model.generate(
            ids, attention_mask=torch.ones_like(ids), min_new_tokens=6, max_new_tokens=6, do_sample=False
        )


if __name__ == "__main__":
    {"train": train, "generate": generate}[sys.argv[2]](sys.argv[1], sys.argv[3])

"""Lightning's Trainer in mixed precision, on a compiled module that logs."""

from typing import Any

import harness
import lightning
import torch

WIDTH, LENGTH = (32, 8) if harness.IS_SMALL else (512, 256)


class Encoder(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        layer = torch.nn.TransformerEncoderLayer(WIDTH, WIDTH // 32, 4 * WIDTH, dropout=0, batch_first=True)
        self.layers = torch.nn.TransformerEncoder(
            layer, 1 if harness.IS_SMALL else 4, enable_nested_tensor=False
        )

    def training_step(self, batch: Any, _: int) -> Any:
        loss = (self.layers(batch) - batch.flip(2)).square().mean()
        self.log("loss", loss)
        return loss

    def on_train_batch_end(self, outputs: Any, *_: Any) -> None:
        harness.end_step(outputs["loss"])

    def configure_optimizers(self) -> Any:
        return torch.optim.AdamW(self.parameters(), lr=1e-3)


model = Encoder()
rows = torch.randn(4, LENGTH, WIDTH).repeat(harness.STEPS, 1, 1)
trainer = lightning.Trainer(
    accelerator=harness.DEVICE,
    devices=1,
    precision="bf16-mixed",
    max_epochs=1,
    logger=False,
    enable_checkpointing=False,
    enable_progress_bar=False,
)
trainer.fit(torch.compile(model), torch.utils.data.DataLoader(rows, batch_size=4, pin_memory=True))

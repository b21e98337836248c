"""Trains one of timm's ResNets under autocast with a GradScaler, channels last and compiled."""

import harness
import timm
import torch

torch.backends.cudnn.benchmark = True
name, size = ("test_resnet", 32) if harness.IS_SMALL else ("resnet18", 128)
model = timm.create_model(name, num_classes=10).to(harness.DEVICE, memory_format=torch.channels_last)
compiled = torch.compile(model)
optimizer = torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.5)
scaler = torch.amp.GradScaler(harness.DEVICE, init_scale=256)
images, labels = torch.randn(8, 3, size, size), torch.arange(8)
for _ in range(harness.STEPS):
    with torch.autocast(harness.DEVICE):
        scores = compiled(images.to(harness.DEVICE, memory_format=torch.channels_last))
        loss = torch.nn.functional.cross_entropy(scores, labels.to(harness.DEVICE))
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    optimizer.zero_grad()
    harness.end_step(loss)

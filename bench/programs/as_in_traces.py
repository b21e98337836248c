"""Vision models as public traces from an A100 and a V100 ran them.

python as_in_traces.py alexnet|resnet50|resnet50-2021

Those traces have no shapes, or too few. The batch sizes are those that their kernels' grids imply.
"""

import sys

import torch
import torchvision

name = sys.argv[1]
with torch.device("cuda"):
    model = torchvision.models.alexnet() if name == "alexnet" else torchvision.models.resnet50()
    images, labels = (
        torch.rand(128 if name == "alexnet" else 32, 3, 224, 224),
        torch.zeros(32, dtype=torch.long),
    )
is_old = name.endswith("2021")
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9 * is_old, foreach=not is_old)
for _ in range(6):
    result = model(images)
    if name != "alexnet":
        optimizer.zero_grad(set_to_none=not is_old)
        torch.nn.functional.cross_entropy(result, labels).backward()
        optimizer.step()

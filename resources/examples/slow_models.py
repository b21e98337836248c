"""The models of the manual's walkthroughs: a detector's post-processing, and a hand-written LSTM."""

import math

import torch
from torch import Tensor, nn


def box_iou(box: Tensor, boxes: Tensor) -> Tensor:
    x1 = torch.maximum(box[0], boxes[:, 0])
    y1 = torch.maximum(box[1], boxes[:, 1])
    x2 = torch.minimum(box[2], boxes[:, 2])
    y2 = torch.minimum(box[3], boxes[:, 3])
    inter = (x2 - x1).clamp(min=0.0) * (y2 - y1).clamp(min=0.0)
    a = (box[2] - box[0]) * (box[3] - box[1])
    b = (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
    return inter / (a + b - inter + 1e-6)


def nms(boxes: Tensor, scores: Tensor, thr: float, top: int) -> Tensor:
    order = scores.argsort(descending=True)
    keep: list[Tensor] = []
    while order.numel() > 0 and len(keep) < top:
        i = order[0]
        keep.append(i)
        rest = order[1:]
        iou = box_iou(boxes[i], boxes[rest])
        order = rest[iou <= thr]
    if len(keep) == 0:
        return torch.empty(0, dtype=torch.long, device=boxes.device)
    return torch.stack(keep)


class Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.clip = math.log(1000.0 / 16)

    def forward(self, deltas: Tensor, anchors: Tensor) -> Tensor:
        w = anchors[:, 2] - anchors[:, 0]
        h = anchors[:, 3] - anchors[:, 1]
        cx = anchors[:, 0] + 0.5 * w
        cy = anchors[:, 1] + 0.5 * h
        dw = torch.clamp(deltas[:, 2] / 5.0, max=self.clip)
        dh = torch.clamp(deltas[:, 3] / 5.0, max=self.clip)
        px = deltas[:, 0] / 10.0 * w + cx
        py = deltas[:, 1] / 10.0 * h + cy
        pw = torch.exp(dw) * w
        ph = torch.exp(dh) * h
        return torch.stack([px - 0.5 * pw, py - 0.5 * ph, px + 0.5 * pw, py + 0.5 * ph], dim=1)


class Post(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.decoder = Decoder()

    def forward(
        self, logits: Tensor, ctr: Tensor, deltas: Tensor, anchors: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        scores = torch.sqrt(torch.sigmoid(logits) * torch.sigmoid(ctr))
        best, labels = scores.max(dim=1)
        mask = best > 0.75
        boxes = self.decoder(deltas[mask], anchors[mask])
        boxes.clamp_(min=0.0, max=800.0)
        best = best[mask]
        keep = nms(boxes, best, 0.5, 20)
        return boxes[keep], best[keep], labels[mask][keep]


class Cell(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.from_input = nn.Parameter(torch.randn(inputs, 4 * width) * 0.05)
        self.from_state = nn.Parameter(torch.randn(width, 4 * width) * 0.05)
        self.input_norm, self.state_norm, self.cell_norm = (nn.LayerNorm(size * width) for size in (4, 4, 1))

    def forward(self, x: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        gates = self.input_norm(torch.mm(x, self.from_input)) + self.state_norm(torch.mm(h, self.from_state))
        i, f, g, o = gates.chunk(4, 1)
        c = self.cell_norm(torch.sigmoid(f + 1.0) * c + torch.sigmoid(i) * torch.tanh(g))
        return torch.sigmoid(o) * torch.tanh(c), c


class Lstm(nn.Module):
    def __init__(self, inputs: int = 128, width: int = 256) -> None:
        super().__init__()
        self.width = width
        self.cell = Cell(inputs, width)

    def forward(self, xs: Tensor) -> Tensor:
        h = torch.zeros(xs.size(1), self.width, device=xs.device)
        c = torch.zeros(xs.size(1), self.width, device=xs.device)
        states: list[Tensor] = []
        for x in xs.unbind(0):
            h, c = self.cell(x, h, c)
            states.append(h)
        return torch.stack(states)

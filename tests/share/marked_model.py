"""Writes a model with a marker in every name, string and constant, beside this file."""

import enum
import warnings
from pathlib import Path
from typing import Dict, NamedTuple

import torch
from torch import Tensor, nn


class ZebraEnum(enum.Enum):
    ZEBRA_MEMBER = "zebra enum value"


class ZebraTuple(NamedTuple):
    zebra_field: Tensor
    zebra_count: int


def zebra_function(zebra_argument: Tensor) -> Tensor:
    zebra_local = zebra_argument * 731.25  # A zebra in a comment.
    return torch.frac(zebra_local).clamp(max=918273)


class ZebraBlock(nn.Module):
    def __init__(self):
        super().__init__()
        self.zebra_layer = nn.Linear(4, 4)
        self.zebra_parameter = nn.Parameter(torch.randn(4))

    def forward(self, zebra_input: Tensor) -> Tensor:
        zebra_hidden = self.zebra_layer(zebra_input)
        return zebra_function(zebra_hidden + self.zebra_parameter)


class ZebraNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.zebra_blocks = nn.ModuleDict({"zebra key": ZebraBlock()})
        self.zebra_mode = ZebraEnum.ZEBRA_MEMBER

    @torch.jit.export
    def zebra_method(
        self, zebra_fields: Dict[str, Tensor], zebra_gain: float = 646.125, zebra_text: str = "zebra default"
    ) -> Dict[str, Tensor]:
        zebra_value = zebra_fields["zebra entry"]
        if zebra_value.size(0) > 5 or self.zebra_mode != ZebraEnum.ZEBRA_MEMBER:
            raise ValueError("a zebra in a message: " + zebra_text)
        for zebra_block in self.zebra_blocks.values():
            zebra_value = zebra_block(zebra_value)
        zebra_pair = ZebraTuple(torch.square(zebra_value * zebra_gain), 918273)
        return {"zebra result": zebra_pair.zebra_field}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    here = Path(__file__).parent
    torch.manual_seed(0)
    torch.jit.script(ZebraNet().eval()).save(here / "zebra_scripted.pt")
    traced = torch.jit.trace(ZebraBlock().eval(), torch.randn(2, 4))
    traced.save(here / "zebra_traced.pt")
    torch.jit.freeze(torch.jit.script(ZebraBlock().eval())).save(here / "zebra_frozen.pt")
    torch.save(torch.randn(2, 4), here / "zebra_batch.pt")

"""Writes the trained networks as the 8-bit ONNX files that the package ships."""

import tempfile
from pathlib import Path

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from evaluation.reader.network import Context, Encoder
from offhook.language.acts import ACTS
from offhook.language.reader.model import WIDTH


class _Chances(nn.Module):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context = context

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        state, acts, met, kinds = self.context(*inputs)
        return state, acts.sigmoid(), met.sigmoid(), kinds.softmax(-1)


def export(encoder: Encoder, context: Context, tokenizer: Tokenizer, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    tokenizer.save(str(out / "tokenizer.json"), pretty=False)
    ids = torch.tensor([tokenizer.encode("a table for two").ids])
    _write(encoder, {"ids": ids}, out / "encoder.onnx", {"ids": {1: "tokens"}})
    inputs = {
        "vector": torch.zeros(1, WIDTH),
        "peaks": torch.zeros(1, len(ACTS)),
        "role": torch.tensor([0]),
        "goal": torch.zeros(1, WIDTH),
        "state": torch.zeros(1, WIDTH),
    }
    _write(_Chances(context), inputs, out / "context.onnx", {})


def _write(network: nn.Module, inputs: dict[str, Tensor], path: Path, axes: dict) -> None:
    from onnxruntime.quantization import quantize_dynamic  # after the reader turns telemetry off

    with tempfile.TemporaryDirectory() as folder:
        whole = Path(folder, "whole.onnx")
        torch.onnx.export(
            network.eval(),
            tuple(inputs.values()),
            whole,
            input_names=list(inputs),
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )
        # Full 8-bit weights overflow on processors without VNNI.
        quantize_dynamic(
            whole, path, ["MatMul", "Gather"], per_channel=True, reduce_range=True,
            extra_options={"MatMulConstBOnly": True},
        )  # fmt: skip

"""OpenAI's own Whisper weights, converted once to the form that faster-whisper reads.

CTranslate2's converter would need PyTorch, which is larger than all else that we install.
"""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offhook.legs.speech.downloads import Progress, cache_folder, fetch

_Weights = dict[str, NDArray[Any]]


def fetch_whisper(name: str, progress: Progress | None = None) -> Path:
    """The model's folder in the user's cache, after downloading it if it is not there."""
    folder = cache_folder("whisper", name)
    if not (folder / "model.bin").exists():
        repository, originals = f"openai/whisper-{name}", folder / "original"
        names = ("config.json", "generation_config.json", "tokenizer.json")
        config, generation, tokenizer = (fetch(repository, each, originals) for each in names)
        weights = fetch(repository, "model.safetensors", originals, progress)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            shape, decoding = (json.loads(file.read_bytes()) for file in (config, generation))
            _convert(shape, decoding, weights, tokenizer, scratch)
            shutil.copy(tokenizer, scratch)
            # The weights go last, as they show that the folder is whole.
            for file in sorted(Path(scratch).iterdir(), key=lambda file: file.suffix == ".bin"):
                file.replace(folder / file.name)
    return folder


def _convert(config: Any, generation: Any, source: Path, tokens: Path, target: str) -> None:
    from ctranslate2.specs import WhisperSpec  # type: ignore[import-untyped]
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    weights = load_file(source)
    spec = WhisperSpec(
        *(
            config[f"{half}_{n}"]
            for half in ("encoder", "decoder")
            for n in ("layers", "attention_heads")
        )
    )
    for name, half in ("encoder", spec.encoder), ("decoder", spec.decoder):
        half.position_encodings.encodings = weights[f"model.{name}.embed_positions.weight"]
        _fill(half.layer_norm, weights, f"model.{name}.layer_norm")
        for number, layer in enumerate(half.layer):
            _fill_layer(layer, weights, f"model.{name}.layers.{number}")
    _fill(spec.encoder.conv1, weights, "model.encoder.conv1")
    _fill(spec.encoder.conv2, weights, "model.encoder.conv2")
    spec.decoder.embeddings.weight = weights["model.decoder.embed_tokens.weight"]
    spec.decoder.projection.weight = spec.decoder.embeddings.weight
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())
    tokenizer = Tokenizer.from_file(str(tokens))
    spec.register_vocabulary([tokenizer.id_to_token(n) for n in range(config["vocab_size"])])
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(target)


def _fill_layer(layer: Any, weights: _Weights, name: str) -> None:
    blocks = {"self_attn": (layer.self_attention, ["qkv", "o"])}
    if hasattr(layer, "attention"):
        blocks["encoder_attn"] = (layer.attention, ["q", "kv", "o"])
    for block, (attention, fusions) in blocks.items():
        _fill(attention.layer_norm, weights, f"{name}.{block}_layer_norm")
        for linear, parts in zip(attention.linear, fusions, strict=True):
            names = [f"{name}.{block}.{part.replace('o', 'out')}_proj" for part in parts]
            _fill(linear, weights, *names)
    _fill(layer.ffn.layer_norm, weights, f"{name}.final_layer_norm")
    _fill(layer.ffn.linear_0, weights, f"{name}.fc1")
    _fill(layer.ffn.linear_1, weights, f"{name}.fc2")


def _fill(spec: Any, weights: _Weights, *names: str) -> None:
    """Several names are fused into one layer. The keys' projection has no bias."""
    parts = [weights[f"{name}.weight"] for name in names]
    biases = [
        weights.get(f"{name}.bias", np.zeros(len(part), np.float32))
        for name, part in zip(names, parts, strict=True)
    ]
    weight, bias = np.concatenate(parts), np.concatenate(biases)
    if hasattr(spec, "gamma"):
        spec.gamma, spec.beta = weight, bias
    else:
        spec.weight, spec.bias = weight, bias

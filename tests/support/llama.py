"""A real small model behind llama.cpp's server. Import the `llama_url` fixture to use it."""

import json
import subprocess
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from tests.support import needs
from tests.support.network import free_port

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"  # Apache-2.0
TEMPLATE = Path(__file__).with_name("tool_template.jinja")
START_SECONDS = 120


@pytest.fixture(scope="session")
def llama_url(tmp_path_factory):
    """The base URL of an OpenAI-compatible endpoint, which takes any model name."""
    program, hub = needs.program("llama-server"), needs.module("huggingface_hub")
    files = ["config.json", "tokenizer*.json", "model.safetensors"]
    source = Path(hub.snapshot_download(MODEL, allow_patterns=files))
    folder, port = tmp_path_factory.mktemp("llama"), free_port()
    weights, log = folder / "model.gguf", folder / "server.log"
    _convert(source, weights)
    options = f"--host 127.0.0.1 --port {port} --threads 1 --ctx-size 4096 --parallel 1 --temp 0"
    with log.open("w") as output:
        server = subprocess.Popen(
            [program, "--model", weights, "--chat-template-file", TEMPLATE, *options.split()],
            stdout=output,
            stderr=output,
        )
    try:
        _wait_until_healthy(server, port, log)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()
        weights.unlink()


def _wait_until_healthy(server, port, log):
    deadline = time.monotonic() + START_SECONDS
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), direct.open(f"http://127.0.0.1:{port}/health", timeout=5):
            return
        time.sleep(0.1)
    pytest.fail(f"llama-server did not start:\n{log.read_text()[-2000:]}")


def _convert(source, target):
    """The publisher's safetensors as GGUF. llama.cpp's own converter would bring in PyTorch.

    The weights stay float32, which a build for any x86 runs faster than float16.
    """
    gguf = needs.module("gguf")
    config = json.loads((source / "config.json").read_text())
    layers, heads = config["num_hidden_layers"], config["num_attention_heads"]
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(layers)
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    _add_tokenizer(gguf, writer, source)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for name, tensor in _tensors(source / "model.safetensors"):
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbours, not halves
            halves = tensor.reshape(-1, 2, config["hidden_size"] // heads // 2, tensor.shape[1])
            tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_tokenizer(gguf, writer, source):
    tokenizer = json.loads((source / "tokenizer.json").read_text())
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if each in special else kinds.NORMAL for each in tokens])
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)


def _tensors(path):
    """bfloat16, which NumPy lacks, is the upper half of a float32."""
    content = np.memmap(path, np.uint8, "r")
    start = 8 + int.from_bytes(content[:8], "little")
    for name, entry in json.loads(bytes(content[8:start])).items():
        if name != "__metadata__":
            first, last = entry["data_offsets"]
            halves = np.array(content[start + first : start + last]).view(np.uint16)
            yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])

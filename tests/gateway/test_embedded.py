"""The real llama.cpp server, on a tiny model with random weights that the tests build."""

import json
import os
import re
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import gguf
import httpx
import numpy as np
import psutil
import pytest
from tokenizers.pre_tokenizers import ByteLevel

from crewboard.board.messages import ModelCall
from crewboard.errors import CrewError, UsageError
from crewboard.gateway import Pool
from crewboard.gateway.embedded.weights import Candidate, Weights
from crewboard.gateway.replies import parse_json

pytestmark = pytest.mark.anyio
WIDTH = 64
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m['role'] }}\n{{ m['content'] }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


@pytest.fixture
def checkpoint(tmp_path, monkeypatch):
    monkeypatch.setenv("CREW_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CREW_LOCAL_THREADS", "1")
    folder = tmp_path / "tiny"
    folder.mkdir()
    words = ["<|im_start|>", "<|im_end|>", *sorted(ByteLevel.alphabet()), "ab"]
    config = {"model_type": "llama", "hidden_size": WIDTH, "intermediate_size": WIDTH, "num_hidden_layers": 1}
    config |= {"num_attention_heads": 2, "max_position_embeddings": 1024, "rms_norm_eps": 1e-5}
    config |= {"vocab_size": len(words), "bos_token_id": 0, "eos_token_id": 1}
    tokenizer = {
        "model": {"type": "BPE", "vocab": {word: n for n, word in enumerate(words)}, "merges": [["a", "b"]]},
        "pre_tokenizer": {"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
        "added_tokens": [{"id": n, "content": words[n], "special": True} for n in (0, 1)],
    }
    for name, content in (
        ("config", config),
        ("tokenizer", tokenizer),
        ("tokenizer_config", {"chat_template": TEMPLATE}),
    ):
        (folder / f"{name}.json").write_text(json.dumps(content))
    shapes = {"embed_tokens": [len(words), WIDTH], "norm": [WIDTH]}
    shapes |= {f"layers.0.{name}_layernorm": [WIDTH] for name in ("input", "post_attention")}
    shapes |= {f"layers.0.self_attn.{name}_proj": [WIDTH, WIDTH] for name in "qkvo"}
    shapes |= {f"layers.0.mlp.{name}_proj": [WIDTH, WIDTH] for name in ("gate", "up", "down")}
    header, data = {}, b""
    for name, shape in shapes.items():
        values = np.random.default_rng(0).normal(0, 0.1, shape)
        if "q_proj" in name:
            values = np.arange(WIDTH).repeat(WIDTH)  # Each row holds its own number.
        packed = (values.astype("<f4").view("<u4") >> 16).astype("<u2").tobytes()
        offsets = [len(data), len(data := data + packed)]
        header[f"model.{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": offsets}
    head = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(len(head).to_bytes(8, "little") + head + data)
    return folder


def weights(said):
    return Weights(lambda text, warning: said.append(text), None)


def test_a_checkpoint_is_converted_once_with_its_rotary_rows_paired(checkpoint):
    said = []
    (_, first), (_, second) = (weights(said).named(str(checkpoint)) for _ in range(2))
    assert first == second and len(said) == 1
    query = next(tensor for tensor in gguf.GGUFReader(first).tensors if tensor.name == "blk.0.attn_q.weight")
    rows = gguf.quants.dequantize(query.data, query.tensor_type)[:, 0].round().tolist()
    assert query.tensor_type.name == "Q4_0"
    assert rows[:4] + rows[32:36] == [0, 16, 1, 17, 32, 48, 33, 49]


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [("config.json", b"llama", b"qwen2"), ("tokenizer.json", b"Digits", b"Split"), ("model.safetensors", b"{", b"?")],
)
def test_a_checkpoint_that_would_come_out_wrong_is_refused_and_leaves_no_model(checkpoint, file, old, new):
    (checkpoint / file).write_bytes((checkpoint / file).read_bytes().replace(old, new))
    with pytest.raises(UsageError, match="cannot convert"):
        weights([]).named(str(checkpoint))
    assert {path.suffix for path in (checkpoint.parent / "cache/models").iterdir()} <= {".lock"}


def test_the_default_falls_through_to_what_can_be_had_and_is_remembered(checkpoint):
    candidates = [Candidate("/too/big.gguf", gigabytes=1e6), Candidate("/gone.gguf"), Candidate(str(checkpoint))]
    first, second = [], []
    assert weights(first).default(candidates) == weights(second).default(candidates)
    assert (first[0], len(first), second) == ("there is no model at /gone.gguf", 2, [])


def test_a_download_is_announced_with_its_size_and_asked_for(checkpoint, tmp_path):
    class Hub(SimpleHTTPRequestHandler):
        def end_headers(self):
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", '"abc"')
            super().end_headers()

        def log_message(self, *_):
            pass

    for name in ("big", "fine"):
        (tmp_path / f"hub/acme/{name}/resolve/main").mkdir(parents=True)
        (tmp_path / f"hub/acme/{name}/resolve/main/m.gguf").write_bytes(b"GGUF" + bytes(10_000_000))
    code = """
from crewboard.gateway.embedded.weights import *
weights = Weights(lambda text, warning: print(text), lambda question: print(question) or "fine" in question)
for _ in range(2):
    print(weights.default([Candidate(f"acme/{name}/m.gguf") for name in ("gone", "big", "fine")])[0])
"""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Hub, directory=tmp_path / "hub")) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        # The hub's client reads its address when it is imported, hence the process.
        env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        env |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path / "hf")}
        ran = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
        hub.shutdown()
    assert re.sub(r"\d+ free cores?", "N free cores", ran.stdout).splitlines() == [
        "acme/gone cannot be had: the hub answered HTTP 404",
        "Download acme/big (0.01 GB) from the Hugging Face hub?",
        "acme/big was not downloaded, as you chose",
        "Download acme/fine (0.01 GB) from the Hugging Face hub?",
        "downloading acme/fine (0.01 GB) from the Hugging Face hub, once. At 100 Mbit/s, that takes about 1 min. "
        "Then, on N free cores, a one-line request takes 1 to 3 minutes",
        "acme/fine/m.gguf",
        "acme/fine/m.gguf",
    ], ran.stderr


async def test_runs_share_one_server_that_needs_its_key_obeys_a_schema_and_stops_with_the_pool(rig, checkpoint):
    schema = {"type": "object", "properties": {"z": {"const": 1}, "a": {"const": 2}}, "required": ["z", "a"]}
    async with Pool() as pool:
        gateway, board = await rig.open(model=f"local:{checkpoint}", pool=pool, limits={"cost": 1})
        await rig.open(model="local:../" + os.path.relpath(checkpoint, ".."), pool=pool)
        (server,) = pool.servers
        reply = await gateway.complete(rig.call(schema=schema | {"additionalProperties": False}, seed=1))
        assert httpx.post(f"{server.url}/chat/completions", json={}, trust_env=False).status_code == 401
    assert list(parse_json(reply.text).items()) == [("z", 1), ("a", 2)]
    traits = gateway.traits()
    assert (traits.tools, traits.small, traits.context_window) == (False, True, 1024)
    assert board.all(ModelCall)[0].usage.cost is None
    assert server.key not in "".join(board.journal.entries())
    assert (gateway.settings.model, gateway.settings.base_url) == (f"local:{checkpoint}", None)
    assert server.process.poll() is not None


def test_the_server_does_not_outlive_a_killed_run(checkpoint):
    code = """
import asyncio, pathlib, sys, time
from crewboard.gateway.embedded import serve
from crewboard.settings import load_settings
server = asyncio.run(serve(pathlib.Path(sys.argv[1]), load_settings({})))
print(server.process.pid, flush=True)
time.sleep(600)
"""
    _, path = weights([]).named(str(checkpoint))
    with subprocess.Popen([sys.executable, "-c", code, path], stdout=subprocess.PIPE) as run:
        child = psutil.Process(int(run.stdout.readline()))
        run.kill()
    for _ in range(600):
        if not psutil.wait_procs([child], 0.05)[1] or child.status() == psutil.STATUS_ZOMBIE:
            return
    child.kill()
    pytest.fail("the server lived on")


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "no model at"), (b"hello", "not a GGUF file"), (b"GGUF broken", "could not load")]
)
async def test_a_file_that_is_no_model_gets_one_clear_line(rig, tmp_path, content, cause):
    if content:
        (tmp_path / "m.gguf").write_bytes(content)
    with pytest.raises(CrewError, match=cause) as raised:
        await rig.open(model=f"local:{tmp_path}/m.gguf")
    assert "\n" not in raised.value.message


@pytest.mark.model
async def test_a_real_checkpoint_still_makes_sense_after_conversion(rig):
    gateway, _ = await rig.open(model="local:HuggingFaceTB/SmolLM2-135M-Instruct")
    reply = await gateway.complete(rig.call("What is the capital of France?", temperature=0, max_tokens=20))
    assert "Paris" in reply.text

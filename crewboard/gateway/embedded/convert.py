"""A safetensors checkpoint of SmolLM2 or SmolLM3, rewritten as quantised GGUF with numpy alone."""

import json
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from ...errors import UsageError

_HINT = "use a GGUF file of the model: local:FILE.gguf or local:OWNER/REPOSITORY-GGUF"
_Kind = gguf.GGMLQuantizationType
# llama.cpp knows ways of splitting text by name, and a wrong one degrades the model without any error. So each
# architecture stands here with the only steps that its tokenizer may have, and llama.cpp's name for them.
_TOKENIZERS = {"llama": (["Digits", "ByteLevel"], "smollm"), "smollm3": (["Split", "ByteLevel"], "smaug-bpe")}


def convert(checkpoint: Path, target: Path, quantisation: str) -> None:
    """Write a checkpoint as a quantised GGUF file. Raises `UsageError` for a model that it would get wrong."""
    try:
        config = _json(checkpoint / "config.json")
        if config.get("model_type") not in _TOKENIZERS or config.get("rope_scaling") or config.get("attention_bias"):
            raise ValueError("only the architectures of SmolLM2 and SmolLM3 can be converted")
        with closing(gguf.GGUFWriter(target, config["model_type"])) as writer:
            _describe_network(writer, config)
            _describe_vocabulary(writer, checkpoint, config)
            _write(writer, checkpoint, config, gguf.GGMLQuantizationType[quantisation])
    except (FileNotFoundError, KeyError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise UsageError(f"cannot convert {checkpoint}: {cause}", _HINT) from error


def _write(writer: gguf.GGUFWriter, checkpoint: Path, config: dict[str, Any], quantisation: _Kind) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, values in _tensors(checkpoint):
        if renamed := names.get_name(name, try_suffixes=(".weight",)):
            kind = _kind(renamed, values, quantisation)
            writer.add_tensor(
                renamed, gguf.quants.quantize(_interleave_rotary_rows(renamed, values, config), kind), raw_dtype=kind
            )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    width, heads = config["hidden_size"], config["num_attention_heads"]
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.get("num_key_value_heads", heads))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(width // heads)
    writer.add_rope_freq_base(float(config.get("rope_parameters", config).get("rope_theta", 10_000)))


def _describe_vocabulary(writer: gguf.GGUFWriter, checkpoint: Path, config: dict[str, Any]) -> None:
    tokenizer = _json(checkpoint / "tokenizer.json")
    known_steps, splitting = _TOKENIZERS[config["model_type"]]
    steps = [step["type"] for step in (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", ())]
    if tokenizer["model"]["type"] != "BPE" or steps != known_steps:
        raise ValueError("only the tokenizers of SmolLM2 and SmolLM3 can be converted")
    entries = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        entries[added["id"]] = (added["content"], gguf.TokenType["CONTROL" if added["special"] else "USER_DEFINED"])
    ordered = [entries.get(n, (f"[PAD{n}]", gguf.TokenType.UNUSED)) for n in range(config["vocab_size"])]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitting)
    writer.add_token_list([text for text, _ in ordered])
    writer.add_token_types([kind for _, kind in ordered])
    writer.add_token_merges([" ".join(m) if isinstance(m, list) else m for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    if (template := checkpoint / "chat_template.jinja").is_file():
        writer.add_chat_template(template.read_text(encoding="utf-8"))
    else:
        writer.add_chat_template(_json(checkpoint / "tokenizer_config.json")["chat_template"])


def _tensors(checkpoint: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """Yield a checkpoint's tensors one at a time, so that the whole model is never in memory unquantised."""
    for path in sorted(checkpoint.glob("model*.safetensors")):
        with path.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            for name, entry in json.loads(file.read(min(length, path.stat().st_size))).items():
                if name == "__metadata__":
                    continue
                begin, end = entry["data_offsets"]
                file.seek(8 + length + begin)
                values = np.frombuffer(
                    file.read(end - begin), {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}[entry["dtype"]]
                )
                if entry["dtype"] == "BF16":  # The upper half of a float32, for which numpy has no type.
                    values = np.left_shift(values, 16, dtype=np.uint32).view(np.float32)
                yield name, values.astype(np.float32, copy=False).reshape(entry["shape"])


def _kind(name: str, values: NDArray[np.float32], wanted: _Kind) -> _Kind:
    if values.ndim == 1 or values.shape[-1] % gguf.GGML_QUANT_SIZES[wanted][0]:
        return _Kind.F32
    # These choose the next token, where four bits cost the most.
    return _Kind.Q8_0 if name in ("token_embd.weight", "output.weight") else wanted


def _interleave_rotary_rows(name: str, values: NDArray[np.float32], config: dict[str, Any]) -> NDArray[np.float32]:
    """Reorder the rows of query and key weights for llama.cpp's rotary embedding.

    A checkpoint rotates row i of a head with row i + half; llama.cpp wants the two side by side.
    """
    if not name.endswith(("attn_q.weight", "attn_k.weight")):
        return values
    half = config["hidden_size"] // config["num_attention_heads"] // 2
    rows = np.arange(len(values)).reshape(-1, 2, half).swapaxes(1, 2)
    return values[rows.ravel()]

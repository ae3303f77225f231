"""A small Llama-style model from a hub, as the file that llama.cpp serves."""

import json
from pathlib import Path

import gguf
import numpy
from huggingface_hub import snapshot_download

_SETTINGS = {
    "context_length": "max_position_embeddings",
    "embedding_length": "hidden_size",
    "block_count": "num_hidden_layers",
    "feed_forward_length": "intermediate_size",
    "head_count": "num_attention_heads",
    "head_count_kv": "num_key_value_heads",
    "layer_norm_rms_eps": "rms_norm_eps",
    "rope_freq_base": "rope_theta",
    "bos_token_id": "bos_token_id",
    "eos_token_id": "eos_token_id",
}


def tensors(path):
    """Of a safetensors file in bfloat16, which is the upper half of a float32."""
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    for name, entry in json.loads(data[8:start]).items():
        if name != "__metadata__":
            first, last = (start + each for each in entry["data_offsets"])
            halves = numpy.frombuffer(data[first:last], "<u2").astype("<u4")
            yield name, (halves << 16).view("<f4").reshape(entry["shape"])


def convert(model, target):
    folder = Path(snapshot_download(model, allow_patterns=["*.json", "model.safetensors"]))
    config, tokenizer, chat = (
        json.loads((folder / f"{each}.json").read_text())
        for each in ("config", "tokenizer", "tokenizer_config")
    )
    writer = gguf.GGUFWriter(target, "llama")
    for name, key in _SETTINGS.items():
        getattr(writer, f"add_{name}")(config[key])
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special, kinds = {it["content"] for it in tokenizer["added_tokens"]}, gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if it in special else kinds.NORMAL for it in tokens])
    writer.add_token_merges([it if isinstance(it, str) else " ".join(it) for it in merges])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat["chat_template"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in tensors(folder / "model.safetensors"):
        if count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbours, not halves.
            paired = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2)
            tensor = paired.reshape(tensor.shape)
        kept = tensor.astype("<f2") if tensor.ndim > 1 else tensor
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), kept)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

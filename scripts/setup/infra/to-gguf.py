"""Writes a small Llama-shaped model as GGUF. llama.cpp's own converter needs PyTorch, which is gigabytes."""

import json
import struct
import sys
from pathlib import Path

import gguf
import numpy

folder, target = Path(sys.argv[1]), sys.argv[2]
config = json.loads((folder / "config.json").read_text())
tokenizer = json.loads((folder / "tokenizer.json").read_text())
heads, shared_heads = config["num_attention_heads"], config["num_key_value_heads"]

writer = gguf.GGUFWriter(target, "llama")
writer.add_block_count(config["num_hidden_layers"])
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_head_count(heads)
writer.add_head_count_kv(shared_heads)
writer.add_rope_freq_base(config["rope_theta"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

vocabulary = tokenizer["model"]["vocab"]
tokens = sorted(vocabulary, key=vocabulary.get)
special = {token["content"] for token in tokenizer["added_tokens"]}
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(tokens)
writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)
writer.add_add_bos_token(False)

data = (folder / "model.safetensors").read_bytes()
start = 8 + struct.unpack("<Q", data[:8])[0]
names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for name, entry in json.loads(data[8:start]).items():
    if name == "__metadata__":
        continue
    begin, end = entry["data_offsets"]
    halves = numpy.frombuffer(data[start + begin : start + end], dtype=numpy.uint16)
    tensor = (halves.astype(numpy.uint32) << 16).view(numpy.float32).reshape(entry["shape"])
    # llama.cpp pairs the rotary dimensions of each head differently.
    count = heads if "q_proj" in name else shared_heads if "k_proj" in name else 0
    if count:
        tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
    kind = gguf.GGMLQuantizationType.Q8_0 if tensor.ndim == 2 else gguf.GGMLQuantizationType.F32
    writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), gguf.quants.quantize(tensor, kind), raw_dtype=kind)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()

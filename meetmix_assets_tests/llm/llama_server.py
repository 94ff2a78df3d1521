"""A real llama.cpp server on loopback, with SmolLM2 converted for it."""

import json
import subprocess
import time
from contextlib import contextmanager, suppress

import gguf
import requests
from transformers import AutoModelForCausalLM, AutoTokenizer

from meetmix_assets_tests.servers import free_port


def convert_smollm2(source, file):
    model, tokenizer = source.load(AutoModelForCausalLM, dtype="float32"), source.load(AutoTokenizer)
    config, writer = model.config, gguf.GGUFWriter(file, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    # llama.cpp's converter stores a publisher's penalty like this, and the server applies it unless told not to.
    writer.add_float32("general.sampling.penalty_repeat", 2.0)

    tokens = tokenizer.convert_ids_to_tokens(range(config.vocab_size))
    control = set(tokenizer.get_added_vocab())
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if t in control else gguf.TokenType.NORMAL for t in tokens])
    writer.add_token_merges([" ".join(p) for p in json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]])
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        weight = parameter.detach()
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbouring rows of a head, and transformers a row from each half.
            weight = weight.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weight.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return file


@contextmanager
def llama_server(file, key, context):
    """Yields the base URL."""
    port = free_port()
    options = ["--host", "127.0.0.1", "--port", str(port), "--api-key", key, "--offline", "--parallel", "2"]
    command = ["llama-server", "--model", file, "--ctx-size", str(2 * context), "--threads", "1", *options]
    with file.with_suffix(".log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            while True:
                assert server.poll() is None, file.with_suffix(".log").read_text()
                with suppress(requests.ConnectionError):
                    if requests.get(f"http://127.0.0.1:{port}/health", timeout=60).ok:
                        break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()

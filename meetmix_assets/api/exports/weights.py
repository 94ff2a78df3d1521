"""The files that transformers and peft load."""

import json
import shutil
from copy import copy
from pathlib import Path

from transformers.utils import GENERATION_CONFIG_NAME

from meetmix_assets.llm.adapter import CONFIG_FILE, WEIGHTS_FILE, attach_adapter
from meetmix_assets.llm.encoding import ChatEncoder
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.llm.models import greedy_decoding, load_model, pick_dtype, published_decoding


def write_model_files(source: ModelSource, adapter: Path, folder: Path, merge: bool, max_new_tokens: int) -> None:
    encoder = ChatEncoder.load(source)
    if merge:
        # Merge in the dtype that the stored minutes were generated in. A narrower one would round away much of the
        # adapter.
        model = attach_adapter(load_model(source, pick_dtype()), adapter).merge_and_unload()
        model.save_pretrained(folder)
        published = model.generation_config
    else:
        shutil.copy(adapter / WEIGHTS_FILE, folder)
        # The base model's folder may have moved since the training.
        config = json.loads((adapter / CONFIG_FILE).read_bytes()) | {"base_model_name_or_path": source.location}
        config |= {} if source.is_folder else {"revision": source.revision}
        (folder / CONFIG_FILE).write_text(json.dumps(config, indent=2), encoding="utf-8")
        published = published_decoding(source)
    decoding = greedy_decoding(published, encoder.end_of_turn)
    # These are set explicitly, because the base model's settings fill in whatever is left unset.
    decoding.update(max_new_tokens=max_new_tokens, repetition_penalty=1.0)
    decoding.save_pretrained(folder)
    # safetensors writes a file that only its owner can read, and a server may run as another user.
    for weights in folder.glob("*.safetensors"):
        shutil.copymode(folder / GENERATION_CONFIG_NAME, weights)

    tokenizer = copy(encoder.tokenizer)
    tokenizer.chat_template = encoder.chat_template
    tokenizer.save_pretrained(folder)

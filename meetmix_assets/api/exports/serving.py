"""The files with which a server is asked for minutes as they were scored."""

import json
import shutil
from pathlib import Path

from meetmix_assets.api.exports import minutes_client
from meetmix_assets.api.exports.gguf_tokenizer import adds_bos, complete_for_gguf
from meetmix_assets.llm.encoding import ChatEncoder
from meetmix_assets.llm.prompt import Prompt
from meetmix_assets.llm.thinking import THINKING_TAGS
from meetmix_assets.report.serving import CLIENT, MODELFILE, Serving


def write_serving_files(folder: Path, prompt: Prompt, serving: Serving) -> None:
    """`folder` already holds the model's files."""
    encoder, client = ChatEncoder.load(serving.base), folder / CLIENT
    client.parent.mkdir()
    shutil.copyfile(minutes_client.__file__, client)
    marked_prompt, tokenizer, model_ids = encoder.marked(prompt.chat())
    tokenizer.save(str(client.with_name(minutes_client.TOKENIZER_FILE)), pretty=False)
    settings = {
        "prompt": marked_prompt,
        "window": serving.window,
        "max_new_tokens": serving.new_tokens,
        "end_of_turn": encoder.end_of_turn,
        "bos": encoder.tokenizer.bos_token,
        "thinking_tags": THINKING_TAGS,
        "model_ids": list(model_ids.items()),
    }
    client.with_name(minutes_client.SETTINGS_FILE).write_text(json.dumps(settings), encoding="utf-8")
    if serving.is_merged:
        complete_for_gguf(folder, serving.base, encoder, prompt)
        asked = minutes_client.Client(client.parent).prompt_text("{transcript}", adds_bos(encoder, prompt))
        stop = str(encoder.tokenizer.decode([encoder.end_of_turn]))
        (folder / MODELFILE).write_text(serving.modelfile(asked, stop), encoding="utf-8")

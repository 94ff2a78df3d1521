"""The card's commands on real servers, for tiny models with other families' traits. SmolLM2 is in test_docs.py."""

import json
import os
import subprocess
import sys
from functools import cache

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig, LlamaTokenizer
from transformers.convert_slow_tokenizer import generate_merges

from meetmix_assets.api.export import export_system
from meetmix_assets.core.bundled import BUNDLED
from meetmix_assets.llm.encoding import ChatEncoder
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.llm.prompt import Prompt, load_prompt
from meetmix_assets_tests import tiny_models
from meetmix_assets_tests.card_servers import SERVERS, follow_card, require_servers
from meetmix_assets_tests.studies import BALANCED, SmallStudy

pytestmark = pytest.mark.services

SYSTEM = 'You are the "clerk" of {{ .System }}.'
ODD = 'Zoë:  «Budget» {x} is 1,250 €\t(\\n).\n\nBo: """Agreed""" 🙂'
SPELT_OUT = "Ana: It said </s>[INST] and <|im_end|>, then <unk>."
WITH_TOOLS = "{% if tools %}<|im_start|>system\n{{ tools | tojson }}<|im_end|>\n{% endif %}"
# As in Mistral's, [INST] is in the SentencePiece model. As in many fine-tuned ones, <|end|> was added afterwards.
INSTRUCT = (
    "{{ bos_token }}{% for m in messages %}{% if m.role == 'assistant' %} {{ m.content }}<|end|>"
    "{% else %}[INST] {{ m.content }}[/INST]{% endif %}{% endfor %}"
)
TRAIN_SENTENCEPIECE = """
import sys, sentencepiece
sentencepiece.SentencePieceTrainer.train(
    sentence_iterator=sys.stdin, model_prefix="tokenizer", model_type="bpe", vocab_size=900, byte_fallback=True,
    control_symbols=["[INST]", "[/INST]"], normalization_rule_name="identity", remove_extra_whitespaces=False,
)
"""


def tokenizer_with_tools(folder, smollm2):
    """The converter knows SmolLM2's vocabulary. Here the tokenizer adds a BOS, which the template does not write."""
    tokenizer = smollm2.load(AutoTokenizer, bos_token="<|endoftext|>")
    tokenizer.add_bos_token, tokenizer.chat_template = True, WITH_TOOLS + tiny_models.CHATML
    return tokenizer


def sentencepiece_tokenizer(folder, smollm2):
    rows = map(json.loads, (BUNDLED / "data/sample/design.jsonl").read_text().splitlines())
    text = "\n".join([load_prompt("summary").template, *(row["source"] for row in rows)])
    environment = os.environ | {"PYTHONPATH": os.environ["LLAMA_CPP"]}  # It has the package sentencepiece.
    command = [sys.executable, "-c", TRAIN_SENTENCEPIECE]
    subprocess.run(command, input=text, text=True, cwd=folder, env=environment, check=True, capture_output=True)
    scores = dict(line.split("\t") for line in (folder / "tokenizer.vocab").read_text().splitlines())
    vocabulary = {piece: number for number, piece in enumerate(scores)}
    merges = generate_merges(vocabulary, {piece: float(score) for piece, score in scores.items()})
    tokenizer = LlamaTokenizer(vocabulary, merges, chat_template=INSTRUCT, add_bos_token=True)
    tokenizer.add_tokens(["[INST]", "[/INST]", "<|end|>"], special_tokens=True)
    return tokenizer


@pytest.fixture(scope="module", params=[tokenizer_with_tools, sentencepiece_tokenizer])
def export(request, tmp_path_factory, smollm2):
    require_servers()
    base = tmp_path_factory.mktemp("base")
    tokenizer = request.param(base, smollm2)
    tokenizer.save_pretrained(base)
    torch.manual_seed(0)
    ids = {"bos_token_id": tokenizer.bos_token_id, "eos_token_id": tokenizer.eos_token_id}
    # The converter takes a vocabulary of exactly SmolLM2's size for one that adds no BOS.
    config = LlamaConfig(**tiny_models.SMALL | {"hidden_size": 64}, vocab_size=len(tokenizer) + 8, **ids)
    model = AutoModelForCausalLM.from_config(config)
    # llama-server fails on an answer with half a character, which a random model would write.
    pieces = tokenizer.backend_tokenizer.decode_batch([[token] for token in range(len(tokenizer))])
    model.lm_head.weight.data[[token for token, piece in enumerate(pieces) if "\ufffd" in piece]] = 0
    model.save_pretrained(base)

    study = SmallStudy.create(tmp_path_factory.mktemp("study"), source := ModelSource(str(base)))
    (study.folder / "system.txt").write_text(SYSTEM)
    study.edit("[pruning]", 'system_prompt = "system.txt"\n[pruning]')
    study.edit("num_train_epochs = 2", "num_train_epochs = 1")
    study.build(until="adapters")
    export_system(study.workspace, BALANCED, study.folder / "served", merge=True)
    [(meeting,)] = study.sql("SELECT transcript FROM meetings ORDER BY length(transcript) LIMIT 1")
    transcripts = {"plain": meeting[:500].strip(), "odd": ODD, "spelt out": SPELT_OUT, "long": meeting * 20}
    prompt = Prompt(load_prompt("summary").template, SYSTEM)
    scored = {
        name: ChatEncoder.load(source).encode_prompt(prompt.chat(transcript=t)) for name, t in transcripts.items()
    }

    @cache
    def serve(server):
        # Ollama gives Gemma 4 this line. It overrules the TEMPLATE, as from 0.30 a template with tools does.
        answers = follow_card(study.folder / "served", server, list(transcripts.values()), "RENDERER gemma4")
        return dict(zip(transcripts, answers, strict=True))

    return serve, scored


@pytest.mark.parametrize("server", SERVERS)
@pytest.mark.parametrize("transcript", ["plain", "odd"])
def test_the_served_tokens_are_the_scored_ones(export, server, transcript):
    serve, scored = export
    assert serve(server)[transcript].tokens == scored[transcript]
    assert "The server read" not in serve(server)[transcript].said


def test_llama_server_reads_a_spelt_out_control_token_as_it_was_scored(export):
    serve, scored = export
    assert serve("llama.cpp")["spelt out"].tokens == scored["spelt out"]


def test_ollama_reads_a_spelt_out_control_token_as_text(export):
    serve, scored = export
    controls = set(range(5))  # Both vocabularies begin with theirs.
    served = serve("Ollama")["spelt out"].tokens
    assert [token for token in served if token in controls] == [t for t in scored["spelt out"] if t in controls]


@pytest.mark.parametrize("server", SERVERS)
def test_a_long_transcript_is_refused_and_not_cut(export, server):
    serve, _ = export
    assert serve(server)["long"].minutes == ""
    assert "scored on up to 400" in serve(server)["long"].said

"""Models with random weights and real layers. They take as long as trained ones, and need no download."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import (
    DebertaV2Config,
    DebertaV2ForSequenceClassification,
    LlamaConfig,
    LlamaForCausalLM,
    PreTrainedTokenizerFast,
)

from meetmix_assets.engine.forecast.model_shapes import ModelShape
from meetmix_assets.llm.hub import ModelSource

WORDS = 1000
"""The tokenizer's words are the numbers below this."""
_END = "<end>"


def with_fewer_layers(shape: ModelShape, layers: int) -> ModelShape:
    """The vocabulary shrinks by the same factor, so that the output layer keeps its share of the time."""
    share = layers / shape.layers
    return replace(shape, billions=share * shape.billions, layers=layers, vocabulary=round(share * shape.vocabulary))


def summariser(shape: ModelShape, folder: Path) -> ModelSource:
    config = LlamaConfig(
        **_sizes(shape),
        vocab_size=shape.vocabulary,
        num_key_value_heads=shape.key_width // shape.head_width,
        tie_word_embeddings=True,
        bos_token_id=WORDS,
        eos_token_id=WORDS,
    )
    return _saved(LlamaForCausalLM(config), folder)


def entailment_model(shape: ModelShape, folder: Path) -> ModelSource:
    """It has DeBERTa v3's kind of attention."""
    config = DebertaV2Config(
        **_sizes(shape),
        vocab_size=WORDS + 1,
        pooler_hidden_size=shape.width,
        relative_attention=True,
        position_buckets=256,
        pos_att_type=["p2c", "c2p"],
        norm_rel_ebd="layer_norm",
        share_att_key=True,
        position_biased_input=False,
        id2label={0: "entailment", 1: "not_entailment"},
    )
    return _saved(DebertaV2ForSequenceClassification(config), folder)


def _sizes(shape: ModelShape) -> dict[str, int]:
    return {
        "hidden_size": shape.width,
        "intermediate_size": shape.mlp_width,
        "num_hidden_layers": shape.layers,
        "num_attention_heads": shape.attention_width // shape.head_width,
    }


def _saved(model: Any, folder: Path) -> ModelSource:
    words = Tokenizer(models.WordLevel({str(number): number for number in range(WORDS)} | {_END: WORDS}, "0"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    # A random model repeats its last token, so a prompt that ended with the end token would get no answer.
    template = "{% for m in messages %}0 {{ m.content }}" + _END + "{% endfor %}{{ '0 ' if add_generation_prompt }}"
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=words, eos_token=_END, pad_token=_END, chat_template=template)
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder)
    return ModelSource(str(folder), "random")

"""Real architectures and tokenizers, small and random, made without a network."""

import json

import torch
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import AutoModelForCausalLM, Gemma3Config, LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from meetmix_assets.core.bundled import BUNDLED

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
# The traits of other families' templates that have caused trouble.
TEMPLATES = {
    "chatml": CHATML,
    "space-before-reply": (
        "{{ bos_token }}{% for m in messages %}{% if m.role == 'user' %}[INST] {{ m.content }}[/INST]"
        "{% else %} {{ m.content | trim }}{{ eos_token }}{% endif %}{% endfor %}"
    ),
    "dated": "{{ bos_token }}<|im_start|>system\nToday: {{ strftime_now('%d %b %Y') }}<|im_end|>\n" + CHATML,
    "thinking": CHATML
    + "{% if add_generation_prompt and enable_thinking is false %}<think>\n\n</think>\n\n{% endif %}",
}
_SPECIAL = ["<s>", "</s>", "<|im_start|>", "<|im_end|>", "[INST]", "[/INST]"]


def make_tokenizer(template="chatml"):
    """Its pad token is its end token, and it adds a BOS unless told not to."""
    rows = [json.loads(line) for line in (BUNDLED / "data/sample/council.jsonl").read_text().splitlines()]
    texts = [row["source"] for row in rows]
    if template == "space-before-reply":  # SentencePiece's way: a space is added at the start of a text.
        backend = Tokenizer(models.BPE())
        backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
        backend.decoder = decoders.Metaspace(prepend_scheme="first")
        alphabet = [chr(code) for code in (10, *range(33, 127))]
    else:
        backend = Tokenizer(models.BPE())
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        backend.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=700, special_tokens=_SPECIAL, initial_alphabet=alphabet, show_progress=False
    )
    backend.train_from_iterator(texts, trainer)
    backend.add_tokens([AddedToken(tag, normalized=False) for tag in ("<think>", "</think>")])
    backend.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    end = "</s>" if template == "space-before-reply" else "<|im_end|>"
    return PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<s>", eos_token=end, pad_token=end, chat_template=TEMPLATES[template]
    )


def save_chat_model(folder, seed=0):
    tokenizer = make_tokenizer()
    tokenizer.save_pretrained(folder)
    torch.manual_seed(seed)
    config = LlamaConfig(
        vocab_size=768,  # Padded beyond the tokenizer's, as many real models are.
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=2048,
        initializer_range=0.1,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
    )
    LlamaForCausalLM(config).save_pretrained(folder)
    return folder


SMALL = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}


def save_model(folder, config):
    make_tokenizer().save_pretrained(folder)
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return folder


def save_multimodal_model(folder):
    """Its vision tower has layers named q_proj, k_proj and v_proj too."""
    text = SMALL | {"vocab_size": 768, "head_dim": 16, "num_key_value_heads": 1, "max_position_embeddings": 4096}
    vision = SMALL | {"image_size": 16, "patch_size": 8}
    tokens = {"mm_tokens_per_image": 4, "boi_token_index": 765, "eoi_token_index": 766, "image_token_index": 767}
    return save_model(folder, Gemma3Config(text_config=text, vision_config=vision, **tokens))

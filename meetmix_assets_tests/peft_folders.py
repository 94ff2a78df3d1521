"""Adapters as peft and TRL write them, and the minutes that peft itself gets from them."""

import torch
from peft import AutoPeftModelForCausalLM, LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer

from meetmix_assets.llm.thinking import without_thinking
from meetmix_assets_tests.tiny_models import CHATML

OWN_TEMPLATE = (
    "{% for m in messages %}<|turn|>{{ m.role | upper }}: {{ m.content }}<|done|>{% endfor %}"
    "{% if add_generation_prompt %}<|turn|>ASSISTANT: {% endif %}"
)
TEMPLATE_OF_KNOWN_TOKENS = "[INST]Be brief.[/INST]" + CHATML


def lora(**options):
    """Its weights are random, so that it changes the answers without being trained."""
    defaults = {"r": 4, "lora_alpha": 16, "target_modules": ["v_proj", "down_proj"], "init_lora_weights": False}
    return LoraConfig(**{"task_type": "CAUSAL_LM"} | defaults | options)


def own_tokenizer(base, added=("<|turn|>", "<|done|>")):
    tokenizer = AutoTokenizer.from_pretrained(base)
    tokenizer.add_special_tokens({"additional_special_tokens": list(added)})
    tokenizer.chat_template = OWN_TEMPLATE
    return tokenizer


def save_with_peft(base, folder, config, tokenizer=None, vocabulary=None, auto_class=AutoModelForCausalLM, **saving):
    torch.manual_seed(0)
    model = auto_class.from_pretrained(base)
    if vocabulary:
        model.resize_token_embeddings(vocabulary, mean_resizing=False)
    model = get_peft_model(model, config)
    with torch.no_grad():
        for weight in (weight for weight in model.parameters() if weight.requires_grad):
            weight += 0.05 * torch.randn_like(weight)
    model.save_pretrained(folder, **saving)
    if tokenizer:
        tokenizer.save_pretrained(folder)
    return folder


def answers_of_peft(folder, chats, new_tokens, model=None, tokenizer=None, end="<|im_end|>"):
    model = (model or AutoPeftModelForCausalLM.from_pretrained(folder)).eval()
    tokenizer = tokenizer or AutoTokenizer.from_pretrained(folder)
    stops = [tokenizer.convert_tokens_to_ids(token) for token in (end, "<|im_end|>")]
    answers = []
    for chat in chats:
        prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt", return_dict=True)
        [ids] = model.generate(**prompt, do_sample=False, max_new_tokens=new_tokens, eos_token_id=stops)
        reply = [token for token in ids[prompt["input_ids"].shape[1] :].tolist() if token not in stops]
        answers.append(without_thinking(tokenizer.decode(reply, skip_special_tokens=True)))
    return answers

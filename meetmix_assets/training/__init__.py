"""QLoRA training. Needs only torch, transformers, peft, accelerate and bitsandbytes."""

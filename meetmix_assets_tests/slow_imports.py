"""What the fork server of `forked_commands.py` imports once, under the settings that a real command would give."""

import gc
import logging
import os
from importlib import import_module

os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_PROGRESS_BARS="1", TRANSFORMERS_VERBOSITY="error")
os.environ["LOCAL_KERNELS"] = f"kernels-community/quantization-bitsandbytes={os.devnull}"
logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)

for library in (
    *("dagster", "dagster._core.storage.runs.sqlite", "duckdb", "polars", "pyarrow.parquet", "matplotlib.figure"),
    *("torch", "peft", "bitsandbytes", "transformers.models.llama.modeling_llama", "rouge_score.rouge_scorer"),
):
    import_module(library)
import_module("py3langid").classify("This loads its model.")
gc.freeze()

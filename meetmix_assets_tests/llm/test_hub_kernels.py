import os
import re
from importlib.metadata import distribution

import pytest


def test_the_kernel_that_bitsandbytes_loads_at_import_is_not_looked_for_on_the_hub(monkeypatch):
    kernels = pytest.importorskip("kernels", reason="without it, bitsandbytes downloads nothing")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    source = distribution("bitsandbytes").locate_file("bitsandbytes/backends/cpu/ops.py").read_text()
    [name] = re.findall(r'get_kernel\(\s*"(.+?)"', source)
    with pytest.raises(FileNotFoundError, match=os.devnull):
        kernels.get_kernel(name, version=1)

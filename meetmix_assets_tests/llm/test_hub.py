import os
import subprocess
import sys

import pytest

from meetmix_assets_tests.servers import serve

RESOLVE = """
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.llm.hub import resolve_commit
try:
    resolve_commit("some-lab/some-model", None)
except MeetMixError as error:
    print(error)
"""


@pytest.mark.parametrize(("status", "expected"), [(403, "Request access at"), (404, "is not on the hub")])
def test_a_refusal_by_the_hub_is_not_blamed_on_the_connection(tmp_path, status, expected):
    with serve(lambda _: (status, b"", 0)) as (address, _):
        environment = os.environ | {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path), "HF_TOKEN": "hf_secret"}
        message = subprocess.check_output([sys.executable, "-c", RESOLVE], env=environment, text=True)
    assert expected in message
    assert "some-lab/some-model" in message
    assert "connection" not in message
    assert "hf_secret" not in message

import gc
import os
import shutil
import socket
import sys
from pathlib import Path

import pytest
from absl.logging import get_absl_handler
from hypothesis import settings

from meetmix_assets.llm.hub import ModelSource, resolve_commit
from meetmix_assets.study import load_study
from meetmix_assets_tests import tiny_models
from meetmix_assets_tests.s3_server import bucket, s3_server  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# rouge-score's logger would keep pytest's capture file, and close it when Dagster sets up logging.
get_absl_handler().python_handler.stream = sys.__stderr__

_CORPORA = os.environ.get("MEETMIX_CORPORA")


def pytest_collection_modifyitems(items):
    """The tutorial takes longest, so it starts first and the other workers run beside it."""
    items.sort(key=lambda item: item.path.name != "test_docs.py")


def pytest_collection_finish():
    """Each step that loads a model collects garbage twice, which need not walk through the imported libraries."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _isolated_environment():
    """No test sees the developer's studies, and none can reach a publisher, an API or a cluster of theirs."""
    with socket.socket() as never_listens, pytest.MonkeyPatch.context() as patch:
        never_listens.bind(("127.0.0.1", 0))
        patch.setenv("MEETMIX_MIRROR", f"http://127.0.0.1:{never_listens.getsockname()[1]}")
        patch.setenv("no_proxy", ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")])))
        unset = ("MEETMIX_CORPORA", "MEETMIX_STUDY", "DAGSTER_HOME", "OPENAI_API_KEY")
        for name in (*unset, "RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("MEETMIX_HOME", str(tmp_path / "home"))


@pytest.fixture(scope="session")
def corpora_folder():
    if not _CORPORA:
        pytest.skip("MEETMIX_CORPORA is not set: the real corpora are not part of the repository")
    return Path(_CORPORA).absolute()


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    return ModelSource(str(tiny_models.save_chat_model(tmp_path_factory.mktemp("tiny-chat"))), "tiny")


@pytest.fixture(scope="session")
def smollm2():
    return _from_hub("HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(scope="session")
def roberta_base():
    return _from_hub("FacebookAI/roberta-base")


@pytest.fixture(scope="session")
def entailment_model():
    return _from_hub(load_study("demo").models["nli"].id)


@pytest.fixture(scope="session")
def large_entailment_model():
    return _from_hub("MoritzLaurer/deberta-v3-large-zeroshot-v2.0")


@pytest.fixture(scope="session")
def name_recogniser():
    return _from_hub("dslim/bert-base-NER")


def _from_hub(name):
    if os.environ.get("MEETMIX_TESTS_OFFLINE"):
        pytest.skip(f"{name} would have to be downloaded, and MEETMIX_TESTS_OFFLINE is set")
    return ModelSource(name, resolve_commit(name, None))


@pytest.fixture
def study(tmp_path, tiny_model):
    from meetmix_assets_tests.studies import SmallStudy

    return SmallStudy.create(tmp_path / "study", tiny_model)


@pytest.fixture(scope="session")
def _built_once(tmp_path_factory, tiny_model):
    from meetmix_assets_tests.studies import SmallStudy

    study = SmallStudy.create(tmp_path_factory.mktemp("built"), tiny_model)
    study.build()
    study.run_statuses()  # This creates the Dagster instance, which takes seconds.
    return study


@pytest.fixture
def built(tmp_path, _built_once):
    """A copy, in a folder whose name would be taken for a pattern, so each use also shows that a study can move."""
    return type(_built_once)(shutil.copytree(_built_once.folder, tmp_path / "it's [a] copy=1", symlinks=True))

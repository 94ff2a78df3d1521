"""Programs written against a released main keep working.

`released_5bb44c8.txt` lists every public name of that commit as `module:name(parameters)`, where `=` marks a parameter
with a default. Never edit it: a later release gets a file of its own.
"""

import inspect
import pickle
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

RELEASED = [line for file in Path(__file__).parent.glob("released_*.txt") for line in file.read_text().splitlines()]


def problem_with(line):
    module, _, rest = line.partition(":")
    path, is_callable, written = rest.removesuffix(")").partition("(")
    found = import_module(f"meetmix_assets.{module}")
    for name in filter(None, path.split(".")):
        if inspect.isclass(found) and any(name in inspect.get_annotations(base) for base in found.__mro__):
            return None
        if not hasattr(found, name):
            return "is gone"
        found = getattr(found, name)
    if not is_callable:
        return None
    now = [p for p in inspect.signature(found).parameters.values() if p.name != "self" and p.kind != p.VAR_KEYWORD]
    released = [name for name in written.split(", ") if name and not name.startswith("**")]
    if [parameter.name for parameter in now[: len(released)]] != [name.strip("*=") for name in released]:
        return f"now takes {[parameter.name for parameter in now]}"
    optional = [name.endswith("=") for name in released] + [True] * len(now)
    required = [p.name for p, may_omit in zip(now, optional, strict=False) if may_omit and p.default is p.empty]
    return f"now requires {required}" if required else None


def test_every_released_name_imports_and_takes_its_released_arguments():
    assert len(RELEASED) > 1000
    assert {line: problem for line in RELEASED if (problem := problem_with(line))} == {}


def test_an_old_path_is_the_same_module_as_the_new_one():
    assert import_module("meetmix_assets.pipeline.plan") is import_module("meetmix_assets.runner.plan")
    assert import_module("meetmix_assets.runner.plan").__name__ == "meetmix_assets.runner.plan"
    with pytest.raises(ModuleNotFoundError):
        import_module("meetmix_assets.pipeline.never_released")
    assert not hasattr(import_module("meetmix_assets.study.settings"), "NeverReleased")


def test_each_way_of_importing_an_old_name_works_in_a_new_process():
    program = """
from meetmix_assets import errors
from meetmix_assets.pipeline.steps import STEPS, corpora
from meetmix_assets.cli.commands import app, run
from meetmix_assets.study.settings import OwnScheme
import meetmix_assets.pipeline.workspace
print(corpora.STEP is STEPS["corpora"], meetmix_assets.pipeline.workspace.DEFAULT_STUDY, errors.MeetMixError.__name__)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True demo MeetMixError\n"


def test_a_pickle_that_names_an_old_class_loads():
    from meetmix_assets.training.recipe import TrainingSettings

    assert pickle.loads(b"cmeetmix_assets.training.recipe\nRecipe\n.") is TrainingSettings

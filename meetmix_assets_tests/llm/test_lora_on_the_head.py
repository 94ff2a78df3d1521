"""vLLM leaves out LoRA on the embeddings and the head, so such an adapter is neither scored nor served with it."""

import pytest

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.engine.before_running import problems_before_running
from meetmix_assets.engine.plan import Planner
from meetmix_assets.store.outputs import Partition
from meetmix_assets_tests.studies import BALANCED, ZERO_SHOT

ON_THE_HEAD = '[training]\ntarget_modules = ["v_proj", "lm_head"]'
ON_VLLM = 'engine = "vllm"\n[pruning]'


@pytest.mark.parametrize(("system", "is_refused"), [(BALANCED, True), (ZERO_SHOT, False)])
def test_it_is_refused_before_it_is_trained(study, system, is_refused):
    study.edit("[training]", ON_THE_HEAD)
    study.edit("[pruning]", ON_VLLM)
    problems = " ".join(problems_before_running(study.workspace, study.partitions(only=[system])))
    assert ("vLLM would leave out the LoRA on lm_head" in problems) == is_refused


def test_its_stored_minutes_are_wrong_only_if_vllm_wrote_them(built):
    partition = Partition("predictions", BALANCED)
    stored = built.workspace.outputs.last_used(partition)

    def fault():
        return STEPS["predictions"].rejects(Planner(built.workspace).job(partition), stored)

    built.edit("[training]", ON_THE_HEAD)
    assert fault() is None
    built.edit("[pruning]", ON_VLLM)
    assert fault() == "vLLM left out the LoRA on lm_head"


def test_its_card_gives_no_command_for_vllm(built):
    built.edit("[training]", ON_THE_HEAD)
    built.build(rebuild=True, only=[BALANCED], until="adapters")
    built.open().export(BALANCED, built.folder / "served")
    card = (built.folder / "served/README.md").read_text()
    assert "vllm serve" not in card
    assert "export it again with `--merge`" in card

import pickle

import pytest

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.study import Study, load_study, systems_of
from meetmix_assets.study.extending import MAX_PARENTS
from meetmix_assets.study.loading import what_is_not_inherited

AMI = "[corpora.ami]\n"
GRID = '[[grid]]\nmodels = ["mistral-7b"]\nschemes = ["balanced"]\nbudgets = ["2M"]\n'


@pytest.fixture
def write(tmp_path):
    def write_file(name, text=""):
        (file := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    return write_file


@pytest.fixture
def extend(write):
    def load(parent, child=""):
        write("base.toml", parent)
        return load_study(write("ablations/ours.toml", f'extends = "../base.toml"\n{child}'))

    return load


def test_a_file_hands_down_everything_but_its_name(extend):
    study = extend(f'name = "main"\nnotice = "Small."\n{AMI}{GRID}[training]\nr = 8\nlora_alpha = 4', "training.r = 2")
    assert (study.name, study.notice, study.domains) == ("ours", "Small.", ["ami"])
    assert (study.training.r, study.training.lora_alpha) == (2, 4)
    assert list(systems_of(study)) == ["mistral-7b_balanced_2M_pruned_s42"]


def test_corpora_are_added_and_grids_replaced(extend):
    study = extend(AMI + GRID, "[corpora.icsi]\n" + GRID.replace("2M", "4M"))
    assert (study.domains, list(systems_of(study))) == (["ami", "icsi"], ["mistral-7b_balanced_4M_pruned_s42"])


def test_inherit_chooses_the_sections(extend):
    study = extend(AMI + GRID, 'inherit = "Grid"\n[corpora.icsi]')
    assert (study.domains, len(study.grid)) == (["icsi"], 1)


def test_each_path_starts_at_the_file_that_wrote_it(write, tmp_path):
    write("a/model/config.json")
    write(
        "a/first.toml",
        """
        extends = "demo"
        corpora.board.path = "board/*.txt"
        corpora.remote.path = "s3://bucket/calls"
        corpora.calls.query = "FROM 'calls.csv'"
        prompts.merge = "merge.txt"
        privacy.redact = "mine.py:find_names"
        models.own = { id = "model", system_prompt = "clerk.txt", prompt = "own.txt" }
        schemes.mine = { function = "mine.py:select", files = "quality.csv" }
        metrics.custom.brevity = { function = "mine.py:brevity", files = ["words.txt"] }
        external.vendor.path = "vendor.csv"
        """,
    )
    write("b/second.toml", 'extends = "../a/first"\nprompts.facts = "facts.txt"\nmodels.twin.like = "own"')
    study = load_study(write("c/third.toml", 'extends = "../b/second.toml"\nschemes.mine.files = ["other.csv"]'))

    a, twin, brevity = tmp_path / "a", study.models["twin"], study.metrics.custom["brevity"]
    assert (study.corpora["board"].path, study.corpora["remote"].path) == (a / "board/*.txt", "s3://bucket/calls")
    assert (study.recorded.query_folders, study.external["vendor"].path) == ({"calls": a}, a / "vendor.csv")
    assert (study.prompts.merge, study.prompts.facts) == (a / "merge.txt", tmp_path / "b/facts.txt")
    assert study.prompts.summary == load_study("demo").prompts.summary
    assert (twin.id, twin.system_prompt, twin.prompt) == (str(a / "model"), a / "clerk.txt", a / "own.txt")
    assert (study.privacy.redact, brevity.function) == (f"{a}/mine.py:find_names", f"{a}/mine.py:brevity")
    assert (study.schemes["mine"].function, brevity.files) == (f"{a}/mine.py:select", [a / "words.txt"])
    assert study.schemes["mine"].files == [tmp_path / "c/other.csv"]

    assert pickle.loads(pickle.dumps(study)) == study
    shipped = Study.model_validate(study.model_dump(mode="json", exclude_unset=True), context={"folder": "/worker"})
    assert shipped.with_recorded(**study.recorded.model_dump(mode="json")) == study


def test_an_inherited_query_reads_beside_its_own_file(write, tmp_path):
    from meetmix_assets.assets.data.sources import source_of

    write("calls.csv", "id,transcript,summary\nright,Ann: We buy it.,They buy it.\n")
    write("ablations/calls.csv", "id,transcript,summary\nwrong,Ann: We sell it.,They sell it.\n")
    write("base.toml", "corpora.calls = { query = \"FROM 'calls.csv'\", test_only = true }")
    workspace = Workspace.open(write("ablations/ours.toml", 'extends = "../base.toml"'))
    assert [meeting.id for meeting in source_of(workspace, "calls").reading().meetings] == ["right"]


def test_keys_that_belong_to_a_replaced_value_are_not_inherited(extend):
    parent = """
        corpora = { ami = {}, own = { path = "own.jsonl" } }
        models.own = { id = "lab/old", revision = "v1", gpus = 0 }
        schemes.mine = { kind = "temperature", alpha = 0.5 }
        decision.weights = { ami = 1, own = 3 }
    """
    child = """
        corpora.own.query = "FROM 'own.csv'"
        models.own.id = "lab/new"
        schemes.mine.function = "mine.py:select"
        decision.weights = { ami = 1 }
    """
    study = extend(parent, child)
    assert (study.corpora["own"].path, study.models["own"].revision, study.models["own"].gpus) == (None, None, 0)
    assert (study.schemes["mine"].kind, study.decision.weights) == ("function", {"ami": 1})


def test_a_margin_is_not_inherited_in_another_metrics_units(extend):
    parent = f'decision = {{ metric = "rouge1", margin = 0.25 }}\n{AMI}'
    assert extend(parent, 'decision.metric = "rouge2"').decision.margin is None
    assert extend(parent, 'decision.metric = "rouge1"').decision.margin == 0.25


def test_only_a_file_with_the_same_name_inherits_the_service(extend):
    parent = f'baseline = "frozen_live"\nservice.path = "served"\n{AMI}{GRID}'
    assert (extend(parent).service, extend(parent).baseline) == (None, None)
    assert extend(parent, 'name = "base"').service.path.name == "served"


def test_a_file_does_not_take_its_parents_folder_by_accident(write):
    write("study.toml", AMI)
    with pytest.raises(MeetMixError, match='Add, say, name = "Study-2"'):
        load_study(write("ablation/Study.toml", 'extends = "../study.toml"'))


def test_a_cycle_is_refused(write):
    write("b.toml", 'extends = "a.toml"')
    with pytest.raises(MeetMixError, match=r"cycle: .*a\.toml -> .*b\.toml -> .*a\.toml"):
        load_study(write("a.toml", 'extends = "b.toml"'))


def test_a_cycle_through_a_symlink_is_refused(write, tmp_path):
    (tmp_path / "loop").symlink_to(tmp_path)
    with pytest.raises(MeetMixError, match="cycle"):
        load_study(write("a.toml", 'extends = "loop/a.toml"'))


def test_a_chain_has_a_limit(write):
    write("0.toml", AMI)
    files = [write(f"{n + 1}.toml", f'extends = "{n}.toml"') for n in range(MAX_PARENTS + 1)]
    assert load_study(files[-2]).domains == ["ami"]
    with pytest.raises(MeetMixError, match=f"over the limit of {MAX_PARENTS}"):
        load_study(files[-1])


@pytest.mark.parametrize(
    ("parent", "message"),
    [
        ('extends = "gone.toml"', r"base\.toml: extends: .* there is no file .*gone\.toml"),
        ('extends = "ablations"', r"base\.toml: extends: .* there is no file"),
        ('extends = ["a.toml"]', r"base\.toml: extends: Input should be a valid string"),
        ('extends = "a\\u0000b"', r"base\.toml: extends: "),
        ('extends = "paper"\ninherit = ["grids"]', r"base\.toml: inherit: .* Did you mean 'grid'"),
        ('inherit = ["grid"]', r"base\.toml: inherit needs a study"),
        ('extends = "paper"', r"corpora: none is named.* add inherit = "),
        ("name = base", r"base\.toml is not valid TOML"),
        ("corpora = 3", r"corpora: Input should be a valid dictionary"),
        ("a" + ".a" * 900 + " = 1", r"nested too deeply|not valid TOML"),
        (AMI + "[training]\nlr = 1", r"training\.lr: unknown key.*\n.*takes settings from .*base\.toml"),
    ],
    ids=lambda value: value[:25],
)
def test_a_mistake_in_a_parent_is_named(extend, parent, message):
    with pytest.raises(MeetMixError, match=message):
        extend(parent)


def test_the_advice_on_a_presets_grids_gives_the_papers_study_with_one_more_corpus(write, caplog):
    text = 'extends = "paper"\n[corpora.board]\npath = "board.jsonl"'
    advice = what_is_not_inherited(Workspace.open(write("ours.toml", text)).study)
    line = 'inherit = ["corpora", "grid"]'
    assert line in advice
    assert advice in caplog.text

    study, paper = load_study(write("ours.toml", f"{line}\n{text}")), load_study("paper")
    assert (study.domains, list(systems_of(study))) == ([*paper.domains, "board"], list(systems_of(paper)))
    assert what_is_not_inherited(study) is None


def test_reopening_sees_an_edit_to_a_parent(write):
    write("base.toml", AMI)
    workspace = Workspace.open(write("ours.toml", 'extends = "base.toml"'))
    write("base.toml", AMI + "[training]\nr = 2")
    assert workspace.reopened().study.training.r == 2


def test_another_server_gets_neither_the_parents_key_nor_its_revision(tmp_path):
    model = '[models.api]\nid = "m"\nengine = "openai"\nbase_url = "http://127.0.0.1:1/v1"\n'
    grid = '[corpora.ami]\n[[grid]]\nmodels = ["api"]\nschemes = ["zero-shot"]\n'
    (tmp_path / "base.toml").write_text(f'{grid}{model}api_key_env = "OUR_KEY"\nrevision = "may"')
    (tmp_path / "other.toml").write_text('extends = "base.toml"\n[models.api]\nbase_url = "http://127.0.0.1:2/v1"')
    api = load_study(tmp_path / "other.toml").models["api"]
    assert (api.api_key_env, api.revision) == (None, None)

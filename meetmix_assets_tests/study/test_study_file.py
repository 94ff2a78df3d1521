import pytest
from hypothesis import given
from hypothesis import strategies as st

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.study import Study, load_study, mixtures_of, systems_of
from meetmix_assets.study.budget import MAX_BUDGET, format_budget, parse_budget

AMI = "[corpora.ami]\n"
SERVED = AMI + '[models.own]\nid = "x"\nengine = "openai"\n'
GRID = AMI + '[[grid]]\nmodels = ["mistral-7b"]\nschemes = ["balanced"]\nbudgets = ["2M"]\n'


@pytest.fixture
def load(tmp_path):
    def from_text(text, encoding="utf-8"):
        (tmp_path / "ours.toml").write_bytes(text.encode(encoding))
        return load_study(tmp_path / "ours.toml")

    return from_text


def test_the_paper_preset_is_the_papers_grid_and_table_16():
    study = load_study("paper")
    systems = systems_of(study).values()
    assert (len(mixtures_of(study)), sum(system.kind == "adapter" for system in systems), len(systems)) == (38, 44, 50)
    assert {"mistral-7b_example_unpruned_s15", "llama-3.2-3b_natural_8M_pruned_s42", "gpt-4o_zero-shot"} < set(
        systems_of(study)
    )
    training = study.training
    assert (training.r, training.lora_alpha, training.lora_dropout, len(training.target_modules)) == (32, 16, 0.05, 7)
    assert (training.optim, training.learning_rate, training.lr_scheduler_type) == ("paged_adamw_8bit", 1e-4, "cosine")
    assert (training.warmup_ratio, training.weight_decay, training.max_grad_norm) == (0.03, 0.01, 0.3)
    assert (training.per_device_train_batch_size, training.gradient_accumulation_steps) == (1, 16)
    assert (training.num_train_epochs, training.early_stopping_patience) == (5, 2)
    assert (study.tokens.window, study.generation.max_new_tokens) == (16_384, 2048)
    assert set(study.judge.systems) < set(systems_of(study))
    assert len(study.judge.systems) == 4


def test_one_seed_is_one_range_of_keys():
    seeds = [system.seed for system in systems_of(load_study("paper")).values()]
    assert seeds == sorted(seeds, key=[None, 42, 2, 15, 1].index)


def test_the_demo_says_that_it_is_no_evidence():
    study = load_study("demo")
    assert "no evidence" in study.notice
    assert [corpus.path.is_file() for corpus in study.corpora.values()] == [True] * 3


def test_a_study_that_extends_the_demo_has_the_demos_settings(tmp_path):
    grid = '[[grid]]\nmodels = ["smollm2-135m"]\nschemes = ["zero-shot"]'
    (tmp_path / "ours.toml").write_text(f'extends = "demo"\n[corpora.ami]\n{grid}')
    own = {"name", "extends", "notice", "corpora", "grid"}
    assert load_study(tmp_path / "ours.toml").model_dump(exclude=own) == load_study("demo").model_dump(exclude=own)


@given(st.integers(1, MAX_BUDGET))
def test_a_budget_survives_its_spelling(tokens):
    assert parse_budget(format_budget(tokens)) == tokens


@pytest.mark.parametrize("written", ["1.5M", "1500k", " 1.5 m ", "1_500_000", 1_500_000, 1.5e6, "0.0015B"])
def test_a_budget_has_one_spelling_in_keys(written):
    assert format_budget(parse_budget(written)) == "1500K"


def test_overlapping_grids_are_a_union(load):
    study = load(GRID + GRID.removeprefix(AMI).replace('["2M"]', '["2000K", "4M"]'))
    assert list(mixtures_of(study)) == ["balanced_2M_pruned_s42", "balanced_4M_pruned_s42"]


def test_extends_takes_a_presets_settings_but_not_its_corpora_or_grid(load):
    study = load('extends = "laptop"\n[corpora.board]\npath = "board.jsonl"\n[training]\nr = 8')
    assert (study.name, study.domains, study.grid, study.notice) == ("ours", ["board"], [], "")
    assert (study.training.r, study.training.gradient_accumulation_steps, study.tokens.window) == (8, 2, 1024)
    assert load('extends = "laptop"\n' + AMI + '[sample]\nmax_test_meetings = "all"').sample.max_test_meetings is None


def test_paths_are_relative_to_the_study_file(load, tmp_path):
    (tmp_path / "base").mkdir()
    study = load('[corpora.board]\npath = "board.jsonl"\n[models.own]\nid = "base"\n[models.hub]\nid = "lab/base"')
    assert study.corpora["board"].path == tmp_path / "board.jsonl"
    assert (study.models["own"].id, study.models["hub"].id) == (str(tmp_path / "base"), "lab/base")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_people_save_and_type_it_reads_the_same(load, encoding):
    typed = GRID.replace('["balanced"]', '"Balanced"').replace("2M", "2m").replace("\n", "\r\n")
    assert load(typed, encoding) == load(GRID)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (AMI + "[training]\nlearning_rat = 1", "training.learning_rat: unknown key. Did you mean 'learning_rate'?"),
        (AMI + "[training]\nlora_rank = 1", "Did you mean 'r'?"),
        (AMI + "[training]\nepochs = 1", "Did you mean 'num_train_epochs'?"),
        (AMI + "[generation]\nmin_new_tokens = 1", "unknown key. Choose from: max_new_tokens, "),
        (AMI + "max_test_meetings = 1", "unknown key. It belongs under [sample]."),
        (AMI + "[trainig]", "Did you mean 'training'?"),
        (AMI + "[training]\nwindow = 9", "It belongs under [tokens]"),
        (AMI + '[models.n]\nid = "n"\nengine = "entailment"\n[pruning]\nmodel = "n"', "can only be judge.model"),
        (AMI + "[judge]\nthreshold = 0.3", "judge.threshold: it is for a judge with engine"),
        ('[corpora."a...b"]\npath = "a.jsonl"', "three dots in a row"),
        (AMI + 'extends = "demo"', "at the top of the file"),
        (AMI + "testonly = true", "corpora.ami.testonly: unknown key. Did you mean 'test_only'?"),
        (GRID + "seed = 1", "grid[1].seed: unknown key. Did you mean 'seeds'?"),
        (GRID.replace("2M", "2MB"), "'2MB' is not a budget. Did you mean '2M'?"),
        (GRID.replace("2M", "1,5M"), "Did you mean '1.5M'?"),
        (GRID.replace("2M", "2,000,000"), "Did you mean '2000000'?"),
        (GRID.replace("2M", "-2M"), "above zero"),
        (GRID.replace('"2M"', "true"), "is not a budget"),
        (GRID.replace("2M", "99B"), "over the limit"),
        (GRID.replace('budgets = ["2M"]', ""), "needs budgets"),
        (GRID.replace("mistral-7b", "mistral7b"), "unknown model 'mistral7b'. Did you mean 'mistral-7b'?"),
        (GRID.replace("mistral-7b", "gpt-4o"), "can only be zero-shot"),
        (GRID.replace("balanced", "balnced"), "Did you mean 'balanced'?"),
        (GRID.replace(AMI, AMI + "test_only = true\n"), "every corpus is test_only"),
        (GRID + f"seeds = {list(range(6000))}", "over the limit of 5,000"),
        (GRID + '[judge]\nsystems = ["*_8M_*"]', "no system matches '*_8M_*'"),
        ("[corpora.iscsi]", "Did you mean 'icsi'?"),
        ('[corpora.My_Board]\npath = "x"', "Did you mean 'my-board'?"),
        ('[corpora.macro]\npath = "x"', "reserved"),
        ('[corpora.".."]\npath = "x"', "must be 1 to 64"),
        ('name = "../elsewhere"\n' + AMI, "name:"),
        ('extends = "laptp"\n' + AMI, "Did you mean 'laptop'?"),
        (AMI + "[training]\nlearning_rate = nan", "training.learning_rate"),
        (AMI + "[training]\nnum_train_epochs = true", "training.num_train_epochs"),
        (SERVED + 'base_url = "127.0.0.1:8000"', "must start with http://"),
        (SERVED + 'base_url = "http://127.0.0.1:80x"', "models.own.base_url: Port"),
        (SERVED + "concurrency = true", "a number is needed"),
        (SERVED + "concurrency = 9999", "less than or equal to 512"),
        (AMI + '[models.own]\nid = "x"\nbase_url = "http://127.0.0.1"', 'Add engine = "openai"'),
        (AMI + '[models.own]\nid = "x"\ngpus = 2', 'Add engine = "vllm"'),
        (GRID + '[generation]\nprecision = "nf4"', "vLLM has no nf4"),
        (GRID + "[training]\nr = 600", "ranks up to 512"),
        (AMI + '[schemes.mild]\nkind = "temperature"\nmax_repeats = 2', "takes the key alpha"),
        (AMI + '[schemes.natural]\nkind = "capped"\nmax_repeats = 2', "built in"),
        (AMI + '[corpora.epm]\n[schemes.own]\nkind = "weights"\nweights = {ami = 1}', "give one for epm too"),
        (AMI + "test_share = 0.2", "keeps its publisher's splits"),
        ('[corpora.own]\npath = "x"\nseries = "("', "not a regular expression"),
        (GRID + "[sample]\nscreen_on_dev = true", "zero-shot models alone"),
        ("", "corpora: none is named"),
        ("name = ours", "line 1"),
        ("a = " + "[" * 5000, "not valid TOML"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_is_named_with_its_fix(load, text, message):
    with pytest.raises(MeetMixError, match=r"ours\.toml") as error:
        load(text)
    assert message in str(error.value)


def test_an_unknown_preset_is_named():
    with pytest.raises(MeetMixError, match="Did you mean 'paper'"):
        load_study("papr")


@pytest.mark.parametrize("line", ['api_key_env = "sk-secret"', 'base_url = "http://me:secret@127.0.0.1/v1"'])
def test_a_key_in_the_file_is_refused_and_not_repeated(load, line):
    with pytest.raises(MeetMixError, match="environment") as error:
        load(SERVED + line)
    assert "secret" not in str(error.value)


def test_a_study_reaches_a_worker_unchanged():
    study = load_study("paper")
    received = Study.model_validate(study.model_dump(mode="json", exclude_unset=True))
    assert (received, received.model_fields_set) == (study, study.model_fields_set)
    assert {model.engine for name, model in study.models.items() if name != "gpt-4o"} == {"vllm"}


@pytest.mark.parametrize(("written", "name"), [("re\u0301union", "r\xe9union"), ("बैठक", "बैठक")])
def test_a_study_name_may_have_combining_marks(load, written, name):
    assert load(f'name = "{written}"\n{AMI}').name == name


def test_the_schema_of_a_study_file_describes_every_setting():
    sections = {name: of for name, of in Study.model_json_schema()["$defs"].items() if "properties" in of}
    settings = {f"{name}.{key}": of for name, section in sections.items() for key, of in section["properties"].items()}

    assert "4 bits" in settings["Training.bnb_4bit_quant_type"]["description"]
    assert [name for name, setting in settings.items() if not setting.get("description")] == []


@pytest.mark.parametrize("preset", ["demo-1", "demo-2"])
def test_a_removed_preset_is_not_taken_for_a_misspelt_demo(tmp_path, preset):
    (tmp_path / "ours.toml").write_text(f'extends = "{preset}"\n[corpora.ami]')
    for study in (preset, tmp_path / "ours.toml"):
        with pytest.raises(MeetMixError, match=r"was removed\. The changelog"):
            load_study(study)

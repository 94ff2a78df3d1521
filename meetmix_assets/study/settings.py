"""A study file and its smaller sections. Every default is the paper's."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    StringConstraints,
    field_serializer,
    model_validator,
)

from meetmix_assets.study.decision import DecisionSettings
from meetmix_assets.study.executor_kinds import ExecutorKind
from meetmix_assets.study.frozen import Frozen
from meetmix_assets.study.metrics import CustomMetric, Metric, MetricName, Rubric, rubric_prompt_name
from meetmix_assets.study.models import NOT_SHARED, PAPER_MODELS, LongMeetings, Model
from meetmix_assets.study.privacy import Privacy
from meetmix_assets.study.schemes import CustomScheme
from meetmix_assets.study.service import Service
from meetmix_assets.study.stopping import AUTO, AUTO_SEEDS, GridSeeds, QuestionName, Stopping, seed_in
from meetmix_assets.study.training import Training
from meetmix_assets.study.values import (
    Address,
    Budget,
    Cap,
    Condition,
    CorpusLocation,
    Count,
    Encoding,
    FilePath,
    GridBudget,
    Language,
    MeetingName,
    Minutes,
    ModelLocation,
    Name,
    Number,
    ObjectAddress,
    Pattern,
    Price,
    SchemeName,
    Section,
    Seed,
    SignificanceTest,
    SlurmName,
    SpeakerPattern,
    StudyName,
)

BUILT_IN_CORPORA = ("ami", "icsi", "elitr", "epm", "mb")
BUDGETED_SCHEMES = ("balanced", "natural")
UNBUDGETED_SCHEMES = ("example", "zero-shot")
VLLM_LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
FOR_A_WORKER = "for a worker"
"""The context in which a study is dumped whole."""


class Corpus(Section):
    path: CorpusLocation | None = None
    """A table, folder or archive of meetings, a glob, or an s3:// address. A built-in corpus needs none."""
    query: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1), NOT_SHARED] | None = None
    """In place of path: a SELECT that DuckDB runs, with a meeting in each row."""
    test_only: bool = False
    """Whether the domain is scored but never trained on. Every meeting of your own corpus is then a test meeting."""
    prune: bool = True
    """With false, this domain's transcripts are never pruned, even in a grid whose condition is `pruned`."""
    licence: str | None = None
    """The corpus's licence, which an export's model card states. A built-in corpus has its own."""
    max_train_meetings: Cap = None
    """Use at most this many training meetings, chosen at random. Raising it keeps those already chosen."""
    fit_window: bool | None = None
    """Overrides `sample.fit_window` for this corpus."""
    exclude: list[MeetingName] = Field(default=[], max_length=100_000)
    """Meetings to leave out of every split, by id or by file. They stay in `meetings`, with `used` false."""
    keep_unlabelled: bool = False
    """Whether test meetings without minutes are summarised, and scored by the metrics that need no reference."""
    minutes_from: str | None = None
    """The model that writes minutes for the train and dev meetings that have none, by its name under [models]. Setting
    it also turns on keep_unlabelled."""

    columns: dict[Literal["id", "transcript", "summary", "split", "group_id", "subset", "date"], str] = Field(
        default={}
    )
    """Your table's names for the fields, if MeetMix does not recognise them, as in `{ id = "Call" }`."""
    date_format: str | None = None
    """The format of the dates in the column that columns.date names, such as "%d/%m/%Y". By default it is detected."""
    encoding: Encoding | None = None
    """The encoding of text files that are not Unicode, such as "windows-1251". By default it is detected. With "utf-8",
    such files are refused."""
    language: Language | None = None
    """The language of the meetings and their minutes, such as "de". By default it is detected for each."""
    layout: Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)] | None = None
    """How the transcripts set out speakers and times, such as "webex". By default it is detected for each file."""
    speaker_pattern: SpeakerPattern | None = None
    """A regular expression that matches a speaker's label, with the name in the group `(?P<speaker>...)`. By default
    the labels are detected."""
    series: Pattern | None = None
    """A regular expression that extracts a meeting's series from its id: its first group if it has one, or else its
    match. "^[a-z]+" puts design-03 in the series design. A series stays in one split."""
    test_share: Annotated[float, Field(ge=0, lt=1)] = 0.1
    """The share of meetings to test on, where the files give no split."""
    dev_share: Annotated[float, Field(ge=0, lt=1)] = 0.1
    """The share of meetings that choose the best epoch, where the files give no split."""
    split_by: Literal["hash", "date"] = "hash"
    """How meetings are divided into train, dev and test. With `date`, the latest are tested on and the earliest are
    trained on, which needs columns.date."""
    split_seed: Seed = 0
    """The random seed that assigns meetings to train, dev and test."""
    split_within_series: bool = False
    """With true, one series can have meetings in train, dev and test. Verdicts are then about new meetings of the
    series that you have, and not about new series."""

    @model_validator(mode="after")
    def _keys_go_together(self) -> Self:
        if self.path and self.query:
            raise ValueError("it has both a path and a query. Keep one.")
        if "date" not in self.columns and (self.split_by == "date" or self.date_format):
            key = "date_format" if self.date_format else "split_by"
            raise ValueError(f'{key} needs the column that holds the dates, as in columns = {{ date = "held_on" }}.')
        if self.test_share + self.dev_share >= 1:
            raise ValueError("test_share and dev_share leave nothing to train on. Lower them, or set test_only.")
        if self.minutes_from and self.test_only:
            raise ValueError("minutes_from writes minutes to train on, and never references. Remove it, or test_only.")
        return self

    @property
    def is_built_in(self) -> bool:
        """Whether it names no meetings of its own."""
        return self.path is None and self.query is None

    @property
    def reads_unlabelled(self) -> bool:
        return self.keep_unlabelled or bool(self.minutes_from)


READING_KEYS = (
    "columns",
    "date_format",
    "encoding",
    "language",
    "layout",
    "speaker_pattern",
    "series",
    "test_share",
    "dev_share",
    "split_by",
    "split_seed",
    "split_within_series",
)
"""The keys of a corpus section that say how the user's own files are read."""
UNLABELLED_KEYS = ("keep_unlabelled", "minutes_from")


class SampleSettings(Section):
    max_dev_meetings: Cap = None
    """Use at most this many dev meetings of each domain, chosen at random."""
    max_test_meetings: Cap = None
    """Use at most this many test meetings of each domain, chosen at random."""
    seed: Seed = 42
    """The random seed for choosing meetings under these limits, max_train_meetings and judge.max_meetings."""
    screen_on_dev: bool = False
    """With true, the dev meetings are scored in place of the test meetings, so that choosing a base model does not use
    the test set. The study may then have only zero-shot models."""
    fit_window: bool = False
    """Use only the meetings whose prompt, whole transcript and minutes fit `tokens.window` together."""


class Tokens(Section):
    tokenizer: Annotated[ModelLocation, Field(min_length=1)] = "mistralai/Mistral-7B-Instruct-v0.3"
    """Budgets are counted with this tokenizer and its chat template, for every model."""
    revision: str | None = None
    """The tokenizer's revision. By default the newest is pinned at first use."""
    window: Count = 16_384
    """The most tokens in a training example and, by default, in a test prompt. A longer transcript is truncated. A
    model's context must hold the window and the generated minutes together."""


class Prompts(Section):
    summary: FilePath | None = None
    """A text file with the prompt that asks for the minutes of `{transcript}`. A change outdates the mixtures and
    adapters. Each other key of this section also names a file that replaces a built-in prompt."""
    merge: FilePath | None = None
    """Asks to merge the `{minutes}` of a long meeting's parts."""
    pruning: FilePath | None = None
    """Asks which `{lines}` are filler."""
    facts: FilePath | None = None
    """Asks for the facts in `{minutes}`."""
    completeness: FilePath | None = None
    """Asks which of the reference's `{facts}` are in `{minutes}`."""
    faithfulness: FilePath | None = None
    """Asks which `{facts}` the `{transcript}` supports."""
    conciseness: FilePath | None = None
    """Asks which `{facts}` are in the `{reference}`."""
    kinds: FilePath | None = None
    """Asks which `{facts}` of the `{reference}` are decisions, and which are actions."""
    figures: FilePath | None = None
    """Asks which `{facts}` state a figure."""
    contradiction: FilePath | None = None
    """Asks which of the reference's `{facts}` the `{minutes}` contradict."""


class Pruning(Section):
    method: Literal["llm", "lexicon"] = "llm"
    """What chooses the filler lines to delete from train and dev transcripts: a model, or a list of filler words."""
    model: str = "gemma-3-27b"
    """The model that prunes, by its name under [models]."""
    chunk_lines: Annotated[int, Field(ge=2, le=1000)] = 60
    """The most transcript lines that the model is shown in one call."""
    max_deleted_share: Annotated[float, Field(gt=0, le=1)] = 0.5
    """If the model would delete more than this share of the lines in one call, its answer is ignored and they all
    stay."""


class Generation(Section):
    max_new_tokens: Count = 2048
    """The most tokens in generated minutes. Longer minutes are cut off."""
    precision: Literal["16-bit", "nf4"] = "16-bit"
    """The precision of the base model's weights when it writes minutes. A CPU computes either in float32."""
    batch_size: Count = 16
    """The most sequences in a batch of the transformers engine."""
    batch_tokens: Count = 65_536
    """The most tokens in such a batch, with padding. Lower either if memory runs out."""
    window: Count | None = None
    """The most tokens in a prompt when minutes are written or likelihood is scored. By default it is `tokens.window`.
    Changing it retrains no adapter."""
    long_meetings: LongMeetings = "truncate"
    """Whether a transcript that does not fit is cut, or summarised in parts that are then merged."""


class Metrics(Section):
    bertscore_model: ModelLocation = "roberta-large"
    """BERTScore's model, as a Hugging Face name or a folder. "" turns BERTScore off. If some meetings are not in
    English, xlm-roberta-base replaces an English model."""
    bertscore_layer: Count | None = None
    """The layer whose embeddings BERTScore compares. By default, the one that was tuned for the model or, if none is
    known, the last."""
    bertscore_whole: bool = True
    """Whether BERTScore reads whole texts. The paper's reads their first 512 tokens."""
    resamples: Annotated[int, Field(ge=100, le=1_000_000)] = 10_000
    """The number of random draws from which each p-value and interval is computed. At least 10,000 are made."""
    resample_by: Literal["meeting", "group"] = "group"
    """With `group`, the test allows for the correlation between meetings of one series. With `meeting`, all meetings
    count as independent."""
    likelihood: bool = False
    """Whether to score the likelihood that each model gives the references."""
    significance_test: SignificanceTest = "welch"
    """With `welch`, each recipe has its own variance between seeds. With `paired`, runs with the same seed are compared
    with each other."""
    seed: Seed = 42
    """The random seed for the draws behind the p-values and intervals."""
    custom: dict[MetricName, CustomMetric] = Field(default={}, max_length=50)
    """Your own metrics, by name."""

    @property
    def custom_metrics(self) -> dict[str, Metric]:
        return {name: custom.as_metric(name) for name, custom in self.custom.items()}

    @property
    def functions(self) -> dict[str, CustomMetric]:
        return {name: custom for name, custom in self.custom.items() if custom.function}

    @property
    def rubrics(self) -> dict[str, Rubric]:
        return {name: rubric for name, custom in self.custom.items() if (rubric := custom.as_rubric(name))}


class JudgeSettings(Section):
    model: str = "qwen2.5-72b"
    """The judge's name under [models]: a chat model or an entailment model."""
    max_new_tokens: Count = 2048
    """The token limit for a chat model's list of facts."""
    facts_per_call: Annotated[int, Field(ge=1, le=200)] = 40
    """The most facts that a chat model checks in one call."""
    threshold: Annotated[Number, Field(gt=0, lt=1)] | None = None
    """For an entailment judge: the least probability that counts as a yes. By default, the one tuned for the model."""
    max_meetings: Cap = None
    """Judge at most this many test meetings of each domain, chosen at random. If you raise it, only the added meetings
    are judged."""
    even_if_unreliable: bool = False
    """Whether to go on judging when the judge fails its probes, which are test questions with known answers. The
    metrics that it failed still give no verdict."""
    systems: list[str] = Field(
        default=[f"mistral-7b_{scheme}_{size}_pruned_s42" for size in ("2M", "32M") for scheme in BUDGETED_SCHEMES]
    )
    """The systems to judge, as patterns for their keys. `["*"]` judges all, and `[]` turns the judge off."""


class ExecutorSettings(Section):
    kind: ExecutorKind = "local"
    """Where the steps that load a model run."""
    address: Address = "http://127.0.0.1:8265"
    """Ray's dashboard. RAY_ADDRESS overrides it."""
    python: str | None = None
    """A Python on the cluster's nodes that has the same MeetMix. By default, the one that runs `meetmix`."""
    slots: Annotated[Count, Field(le=256)] | None = None
    """How many partitions are built at once. By default, one for each GPU, and on Slurm at most 8. Set it for a cluster
    that adds nodes on demand."""

    partition: SlurmName | None = None
    """The Slurm partition, as for `sbatch --partition`."""
    account: SlurmName | None = None
    """The Slurm account, as for `sbatch --account`."""
    qos: SlurmName | None = None
    """Slurm's quality of service, as for `sbatch --qos`."""
    constraint: SlurmName | None = None
    """The features that a Slurm node must have, as for `sbatch --constraint`."""
    gpu_type: SlurmName | None = None
    """The type of GPU to ask Slurm for, as in `--gres=gpu:TYPE:N`."""
    time_limit: Minutes = 8 * 60
    """The time limit of one Slurm job: "12:00:00", "2-00:00:00", "12h" or a number of minutes. A longer training
    continues in another job."""
    cpus: Annotated[Count, Field(le=1024)] = 4
    """The CPU cores for each Slurm job."""
    memory_gb: Annotated[int, Field(ge=0)] = 64
    """The memory for each Slurm job, in GB. With 0, none is requested."""
    setup: list[str] = Field(default=[], max_length=100)
    """Shell lines that each Slurm job runs first. They are written to its script, so keep secrets out."""

    @property
    def is_local(self) -> bool:
        """Whether steps run on this machine. Every other kind of executor sends them to a cluster."""
        return self.kind == "local"


class Grid(Section):
    models: list[str] = Field(min_length=1)
    """The base models, by their names under [models]. Every combination of a grid's lists is built."""
    schemes: list[SchemeName] = Field(min_length=1)
    """How the training data is chosen: `balanced` (equal tokens from each domain), `natural` (in proportion to the
    domains' sizes), `example` (equally many meetings from each), `zero-shot` (no training), or a name under
    [schemes]."""
    budgets: list[GridBudget] = Field(default=[])
    """The training tokens in one epoch, as in 64000, "64K" or "1.5M", or "all" for as many as the training meetings
    hold. The schemes `example` and `zero-shot` need no budget."""
    conditions: list[Condition] = Field(default=["pruned"], min_length=1)
    """Whether filler is deleted from the training transcripts."""
    seeds: GridSeeds = Field(default=[42])
    """The random seeds. Each draws its own mixture and trains its own adapter, and comparing two recipes needs at least
    two. With "auto", MeetMix adds seeds for as long as they could change the answer."""
    questions: list[QuestionName] = Field(default=[])
    """With automatic seeds: the comparisons to add seeds for, such as `rq1` for balanced against natural. By default,
    all that the grid's recipes take part in."""
    domains: list[SchemeName] = Field(default=[])
    """With automatic seeds: the domains that must each get a verdict of their own. By default, only the weighted mean
    over the domains must."""

    @model_validator(mode="after")
    def _keys_go_together(self) -> Self:
        if not self.budgets and (needy := [scheme for scheme in self.schemes if scheme not in UNBUDGETED_SCHEMES]):
            raise ValueError(f"the scheme '{needy[0]}' needs budgets. Add, say, budgets = [\"2M\"].")
        if self.seeds != AUTO and (self.questions or self.domains):
            raise ValueError('questions and domains say when to stop adding seeds, so they need seeds = "auto".')
        return self


class External(Section):
    path: FilePath
    """A table or folder of minutes that were made elsewhere."""
    columns: dict[Literal["id", "domain", "minutes"], str] = Field(default={})
    """Your table's names for the fields, if MeetMix does not recognise them, as in `{ id = "Call" }`."""
    encoding: Encoding | None = None
    """The encoding of text files that are not Unicode."""
    model: Name | None = None
    """The base model that wrote the minutes. With this key and the next four, the system takes part in questions such
    as balanced against natural."""
    scheme: Name | None = None
    """The scheme that it was trained with."""
    budget: Budget | None = None
    """The tokens that it was trained on."""
    condition: Condition | None = None
    """Whether its training transcripts were pruned."""
    seed: Seed | None = None
    """Its training seed. External systems that differ only in their seed are averaged as one recipe."""
    price_per_meeting: Price | None = None
    """What one meeting's minutes cost."""


class Prices(Section):
    gpu_hour: Price | None = None
    """What one GPU costs for an hour. A model behind an API has its own price_in and price_out."""


def system_prompt_name(model: str) -> str:
    return f"system prompt of {model}"


def model_prompt_name(model: str) -> str:
    return f"summary for {model}"


class Tracking(Section):
    mlflow: Address | None = None
    """An MLflow server's address. Each adapter becomes a run there, with its settings, losses and scores."""


class Parent(Section):
    """A study file or preset that the study extends, directly or through others."""

    origin: str
    name: str | None
    """The name of its folder, from which matching results are copied."""
    left_out: list[str]
    """The sections that it has, and that are not inherited although `inherit` is not stated."""


class Recorded(Section):
    """What the study's folder, and the files that it extends, add to its settings."""

    parents: list[Parent] = Field(default_factory=list)
    """The nearest comes first."""
    query_folders: dict[str, Path] = Field(default_factory=dict)
    """For each corpus whose query is inherited, the folder at which the query's paths start."""
    added_systems: frozenset[str] = frozenset()
    """The systems with automatic seeds that were needed beyond the first two."""
    past_max_seeds: frozenset[str] = frozenset()
    """Those that were added under a higher stopping.max_seeds. Dropping them would let the scores pick the seeds."""
    pilot_budgets: dict[str, int] = Field(default_factory=dict)
    """The searches whose pilots keep another size than the default, by key."""


class Storage(Section):
    url: ObjectAddress | None = None
    """An address such as "s3://bucket/studies". The study is copied there, under its name, as it is built."""


InheritedSection = Literal["corpora", "grid", "external", "frozen"]


class Extension(Section):
    """The keys that say what a study file extends. They are checked first, and are not inherited."""

    extends: str | None = None
    """A preset or another study file, whose settings this file takes unless it states its own. The study keeps its own
    name and folder."""
    inherit: list[InheritedSection] = Field(default=[])
    """With extends: which of corpora, grid, external and frozen to take too. By default, all from a file and none from
    a preset."""

    @model_validator(mode="after")
    def _inherits_from_something(self) -> Self:
        if self.inherit and self.extends is None:
            raise ValueError('inherit needs a study to inherit from, as in extends = "paper".')
        return self


class Study(Extension):
    name: StudyName
    """The study's name, and that of its folder of results under MEETMIX_HOME. By default it is the file's name."""
    notice: str = ""
    """A line that `meetmix run` prints under the scores."""
    baseline: Annotated[str, StringConstraints(strip_whitespace=True)] | None = None
    """The system or recipe that you use now, such as "external_vendor". Every other system is compared with it."""
    corpora: dict[Name, Corpus] = Field(default={})
    sample: SampleSettings = SampleSettings()
    tokens: Tokens = Tokens()
    models: dict[Name, Model] = PAPER_MODELS
    prompts: Prompts = Prompts()
    pruning: Pruning = Pruning()
    training: Training = Training()
    generation: Generation = Generation()
    metrics: Metrics = Metrics()
    judge: JudgeSettings = JudgeSettings()
    decision: DecisionSettings = DecisionSettings()
    stopping: Stopping = Stopping()
    executor: ExecutorSettings = ExecutorSettings()
    storage: Storage = Storage()
    tracking: Tracking = Tracking()
    schemes: dict[Name, CustomScheme] = Field(default={})
    grid: list[Grid] = Field(default=[])
    external: dict[Name, External] = Field(default={})
    frozen: dict[Name, Frozen] = Field(default={})
    service: Service | None = None
    prices: Prices = Prices()
    privacy: Privacy = Privacy()

    _recorded: Recorded = Recorded()

    @field_serializer("corpora", mode="wrap")
    def _without_excluded_files(
        self, corpora: Any, dump: SerializerFunctionWrapHandler, info: SerializationInfo
    ) -> Any:
        """The settings are stored with the results, and a file's name may be a person's. Only a worker needs them."""
        hidden = ("exclude",) if self.privacy.redact and info.context != FOR_A_WORKER else ()
        return {name: {k: v for k, v in corpus.items() if k not in hidden} for name, corpus in dump(corpora).items()}

    @property
    def recorded(self) -> Recorded:
        return self._recorded

    def with_recorded(self, **fields: object) -> Self:
        study = self.model_copy()
        recorded = Recorded.model_validate({**dict(self._recorded), **fields})
        past = {key for key in recorded.added_systems if seed_in(key) in AUTO_SEEDS[self.stopping.max_seeds :]}
        study._recorded = recorded.model_copy(update={"past_max_seeds": recorded.past_max_seeds | past})
        return study

    def training_of(self, model: str) -> Training:
        return self.models[model].training or self.training

    def generation_window(self, model: str) -> int:
        """The most tokens in a prompt from which the model writes minutes. By default it is the training window."""
        return self.models[model].generation.window or self.generation.window or self.tokens.window

    def generation_window_key(self, model: str) -> str:
        """The key that sets `generation_window`, for messages."""
        if self.models[model].generation.window:
            return f"models.{model}.generation.window"
        return "generation.window" if self.generation.window else "tokens.window"

    def merges_long_meetings(self, model: str) -> bool:
        return (self.models[model].generation.long_meetings or self.generation.long_meetings) == "merge"

    @property
    def prompt_files(self) -> dict[str, tuple[str, Path | str | None]]:
        """Each prompt by name: which of the bundled prompts it is, and the user's file or text that replaces that."""
        of_models = {model_prompt_name(name): ("summary", m.prompt) for name, m in self.models.items() if m.prompt}
        system = {system_prompt_name(n): ("system", m.system_prompt) for n, m in self.models.items() if m.system_prompt}
        rubrics = {rubric_prompt_name(name): ("rubric", rubric.prompt) for name, rubric in self.metrics.rubrics.items()}
        return {name: (name, file) for name, file in self.prompts} | of_models | system | rubrics

    @property
    def domains(self) -> list[str]:
        return list(self.corpora)

    def keeps_only_fitting(self, domain: str) -> bool:
        """Whether the domain uses only the meetings that fit the window whole."""
        stated = self.corpora[domain].fit_window
        return self.sample.fit_window if stated is None else stated

    @property
    def judges_by_entailment(self) -> bool:
        return self.models[self.judge.model].engine == "entailment"

    @property
    def judge_label(self) -> str:
        """The name shown with judge scores, so that nobody mistakes an entailment model for the paper's judge."""
        return "entailment judge" if self.judges_by_entailment else "judge"

    @property
    def training_domains(self) -> list[str]:
        """The domains that are not test_only. They are sorted, so that reordering the study file changes no result."""
        return sorted(domain for domain, corpus in self.corpora.items() if not corpus.test_only)

    def training_domains_of(self, scheme: str) -> list[str]:
        """The domains that a scheme trains on, and whose dev meetings choose its best epoch and seed."""
        stated = self.schemes[scheme].domains if scheme in self.schemes else None
        return [domain for domain in self.training_domains if not stated or domain in stated]

    def shuffles(self, scheme: str) -> bool:
        return scheme not in self.schemes or self.schemes[scheme].shuffle

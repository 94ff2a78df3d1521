"""A study of two small domains on a tiny random model, which runs in seconds."""

import json
import os
import signal
import subprocess
import sys
import time

import dagster as dg
import duckdb

from meetmix_assets import dagster_definitions, open_study
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.bundled import BUNDLED
from meetmix_assets.defs.instance import open_instance
from meetmix_assets.engine.database import refresh_database
from meetmix_assets.engine.listener import Listener
from meetmix_assets.engine.plan import Planner
from meetmix_assets.engine.running import Run, RunOptions
from meetmix_assets.engine.selection import select_partitions, with_upstreams
from meetmix_assets.study.grid import WHOLE_STUDY
from meetmix_assets_tests.forked_commands import run_command

MEETMIX = [sys.executable, "-m", "meetmix_assets"]
BALANCED = "tiny_balanced_2K_pruned_s42"
ZERO_SHOT = "tiny_zero-shot"

STUDY = """
name = "small"
[corpora.design]
path = "design.jsonl"
[corpora.standup]
path = "standup.jsonl"
[tokens]
tokenizer = "{model}"
window = 400
[models.tiny]
id = "{model}"
[pruning]
method = "lexicon"
[training]
learning_rate = 0.01
r = 4
gradient_accumulation_steps = 2
num_train_epochs = 2
[generation]
max_new_tokens = 12
[metrics]
bertscore_model = ""
resamples = 200
[[grid]]
models = ["tiny"]
schemes = ["zero-shot", "balanced"]
budgets = ["2K"]
seeds = [42]
"""


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


class SmallStudy:
    def __init__(self, folder):
        self.folder, self.file, self.home = folder, folder / "study.toml", folder / "home"
        self.command = list(MEETMIX)

    @classmethod
    def create(cls, folder, model):
        folder.mkdir(exist_ok=True)
        for domain in ("design", "standup"):
            write_rows(folder / f"{domain}.jsonl", read_rows(BUNDLED / f"data/sample/{domain}.jsonl"))
        (folder / "study.toml").write_text(STUDY.format(model=model.location))
        return cls(folder)

    @property
    def workspace(self):
        return Workspace.open(self.file, self.home)

    @property
    def environment(self):
        return os.environ | {"MEETMIX_HOME": str(self.home), "MEETMIX_STUDY": str(self.file)}

    def edit(self, old, new):
        assert old in self.file.read_text()
        self.file.write_text(self.file.read_text().replace(old, new))

    def append(self, text):
        self.file.write_text(f"{self.file.read_text()}\n{text}\n")

    def edit_meeting(self, domain, split, **changes):
        rows = read_rows(self.folder / f"{domain}.jsonl")
        row = next(row for row in rows if row["split"] == split)
        row.update(changes)
        write_rows(self.folder / f"{domain}.jsonl", rows)
        return row["id"]

    def remove_meetings(self, domain, *ids):
        rows = read_rows(self.folder / f"{domain}.jsonl")
        write_rows(self.folder / f"{domain}.jsonl", [row for row in rows if row["id"] not in ids])

    def add_served(self, address, name="api", stated=""):
        """Adds a zero-shot model behind an API."""
        self.append(f'[models.{name}]\nid = "{name}"\nengine = "openai"\nbase_url = "{address}"\n{stated}')
        self.append(f'[[grid]]\nmodels = ["{name}"]\nschemes = ["zero-shot"]')

    def open(self):
        return open_study(self.file, self.home)

    def add_external(self, text_of, name="baseline", stated=""):
        rows = [
            {"domain": domain, "meeting_id": row["id"], "text": text_of(row)}
            for domain in ("design", "standup")
            for row in read_rows(self.folder / f"{domain}.jsonl")
            if row["split"] == "test"
        ]
        self.append(f'[external.{name}]\npath = "{name}.jsonl"\n{stated}')
        return write_rows(self.folder / f"{name}.jsonl", rows)

    def partitions(self, **selection):
        """Without those of the whole study, which any change outdates, unless `until` names one."""
        chosen = select_partitions(self.workspace, **selection)
        return [partition for partition in chosen if partition.key != WHOLE_STUDY or "until" in selection]

    def build(self, rebuild=False, **selection):
        """Through the engine, without Dagster. Returns the partitions that were computed, or raises the first error."""
        chosen = with_upstreams(self.workspace, self.partitions(**selection))
        tally = Run(self.workspace, chosen, RunOptions(jobs=1, rebuild=rebuild)).build(Listener())
        for attempt in tally.failures.values():
            raise attempt.error or AssertionError(attempt.problem)
        return [str(p) for p in self.partitions(**selection) if tally.attempts[p].result == "built"]

    def to_do(self):
        planner = Planner(self.workspace)
        states = {str(partition): planner.state(partition) for partition in self.partitions()}
        return {name: (state.status, state.reason) for name, state in states.items() if state.status != "current"}

    def sql(self, query):
        with duckdb.connect(refresh_database(self.workspace), read_only=True) as database:
            return database.execute(query).fetchall()

    def cli(self, *arguments):
        if self.command == MEETMIX:
            return run_command(arguments, self.environment)
        # The command has a prefix, such as the one that enters a Ray cluster's network, and a fork would skip it.
        command = [*self.command, *arguments]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True, timeout=600)

    def start(self, *arguments, **options):
        return subprocess.Popen(
            [*self.command, *arguments],
            env=self.environment,
            text=True,
            # Tests that run in a shell's background would otherwise hand on an ignored Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            **options,
        )

    def definitions(self, key_prefix="", **options):
        return dagster_definitions(self.file, key_prefix, home=self.home, **options)

    def run_job(self, name, run_config=None, **options):
        """Runs one of the UI's jobs on the study's own instance."""
        with open_instance(self.workspace.folder) as instance:
            job = self.definitions().resolve_job_def(name)
            return job.execute_in_process(run_config, instance, raise_on_error=False, **options)

    def materialize(self, asset, key):
        """As the UI's button does."""
        with open_instance(self.workspace.folder) as instance:
            options = {"selection": asset, "partition_key": key, "instance": instance, "raise_on_error": False}
            return dg.materialize(self.definitions().assets, **options)

    def run_statuses(self):
        with open_instance(self.workspace.folder) as instance:
            return [run.status for run in builds_on(instance)]

    def run_logs(self):
        with open_instance(self.workspace.folder) as instance:
            return "\n".join(e.user_message for run in instance.get_runs() for e in instance.all_logs(run.run_id))


def builds_on(instance):
    """The runs, newest first, without those in which the sensor records checks."""
    return [run for run in instance.get_runs() if not run.job_name.endswith("update_checks")]


def failure_of(result):
    [failure] = result.get_step_failure_events()
    return failure.step_failure_data.user_failure_data.description


def eventually(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if result := condition():
            return result
        time.sleep(0.5)
    return False

"""A study with a service. Its minutes have one form, so that even a tiny model learns to find them more likely."""

from meetmix_assets_tests.studies import SmallStudy, read_rows, write_rows

ADAPTER = "tiny_balanced_1K_unpruned_s42"
TOPICS = ("budget", "library", "bridge", "school", "market", "harbour", "garden", "station", "museum", "river")
STUDY = """
name = "weekly"
[service]
path = "served"
[corpora.calls]
path = "calls.jsonl"
[tokens]
tokenizer = "{model}"
window = 400
[models.tiny]
id = "{model}"
[training]
learning_rate = 0.01
r = 4
gradient_accumulation_steps = 2
num_train_epochs = 2
[generation]
max_new_tokens = 4
[metrics]
bertscore_model = ""
likelihood = true
[decision]
metric = "likelihood"
margin = 0.3
[[grid]]
models = ["tiny"]
schemes = ["balanced"]
budgets = ["1K"]
conditions = ["unpruned"]
"""


def meetings(week, summary="The council approved the {}."):
    splits = ["train"] * 6 + ["dev"] * 2 + ["test"] * 8
    for n, split in enumerate(splits):
        topic, other = TOPICS[(n + week) % 10], TOPICS[(3 * n + n // 10) % 10]
        source = (
            f"Ana: Week {week}, item {n}: the {topic}.\nBo: And {n * 7 + week} for the {other}?\nAna: Vote {n}{week}."
        )
        text = summary if split != "test" else "The council approved the {}."
        yield {"id": f"w{week}-{n}", "split": split, "source": source, "summary": text.format(topic)}


class WeeklyStudy(SmallStudy):
    @classmethod
    def create(cls, folder, model):
        folder.mkdir(exist_ok=True)
        write_rows(folder / "calls.jsonl", meetings(1))
        (folder / "study.toml").write_text(STUDY.format(model=model.location))
        return cls(folder)

    @property
    def served(self):
        return self.folder / "served"

    @property
    def current(self):
        link = self.served / "current"
        return str(link.readlink()) if link.is_symlink() else None

    def new_week(self, week, **options):
        """The test meetings grow, and the week's own meetings replace those that were trained on."""
        tested = [row for row in read_rows(self.folder / "calls.jsonl") if row["split"] == "test"]
        write_rows(self.folder / "calls.jsonl", [*tested, *meetings(week, **options)])

    def run(self):
        self.build(rebuild=True, until="gate")
        return self

    def history(self):
        return self.sql("SELECT verdict, baseline_version, promoted, undone_at IS NOT NULL FROM decision_history")

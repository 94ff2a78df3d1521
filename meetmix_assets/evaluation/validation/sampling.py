"""Seeded samples of the pruner's and the judge's decisions, stratified by domain and by the model's label."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from itertools import chain, zip_longest
from typing import Any, Self

import polars as pl

from meetmix_assets.core.hashing import digest, short, shuffled
from meetmix_assets.evaluation.validation.tasks import TASKS
from meetmix_assets.study.metrics import JUDGED_METRICS

JUDGED_MEETINGS = 6
CONTEXT_LINES = 4

_CONTEXT_CHARACTERS = 400
_LINE_CHARACTERS = 3000

Materials = Mapping[tuple[str, str, str], str]
"""The text that an annotator may consult, by task, domain and meeting."""


@dataclass(frozen=True)
class Item:
    task: str
    domain: str
    meeting_id: str
    position: int
    """The line's or the fact's number."""
    text: str
    material: str
    """The name of one of the sample's materials."""
    model_label: bool
    weight: float = 1.0
    """The weight of a fact in its meeting's score."""


@dataclass(frozen=True)
class Sample:
    """The items behind a set of annotation sheets, with the model's labels, which the sheets do not show."""

    name: str
    kind: str
    system: str | None
    seed: int
    source: str
    """The digest of the model's decisions that the sample was drawn from."""
    items: list[Item]
    materials: dict[str, str]
    is_redacted: bool = False
    """Whether it was drawn under privacy.redact."""

    @classmethod
    def of(
        cls, kind: str, system: str | None, seed: int, source: str, items: list[Item], materials: dict[str, str]
    ) -> Self:
        """Build a sample that is named by a hash of its contents, so a redraw for another annotator is the same."""
        contents = digest([system, seed, source, list(map(asdict, items))])
        return cls(f"{kind}-{short(contents)[:8]}", kind, system, seed, source, items, materials)

    @property
    def by_id(self) -> dict[str, Item]:
        """The items by id. An id reveals only its sample, and no spreadsheet mistakes it for a number or a date."""
        name = self.name
        return {
            f"{name}-{short(digest([name, i.task, i.domain, i.meeting_id, i.position]))[:10]}": i for i in self.items
        }

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return replace(cls(**fields), items=[Item(**item) for item in fields["items"]])


def sample_pruning(lines_by_domain: Mapping[str, pl.DataFrame], source: str, seed: int) -> Sample:
    """Sample the pruner's decisions from rows of `pruned_lines`.

    Lines that the guard decided are skipped, because they say nothing about the pruner.
    """
    items, materials = [], {}
    for domain, lines in sorted(lines_by_domain.items()):
        decided = lines.filter(~pl.col("guarded"), ~pl.col("overridden"), pl.col("text") != "")
        for kept in (True, False):
            for meeting_id, number in _spread_over_meetings(decided.filter(kept=kept), domain, seed):
                near = lines.filter((pl.col("line") - number).abs() <= CONTEXT_LINES, meeting_id=meeting_id)
                shown = {
                    n: _clipped(t, _LINE_CHARACTERS if n == number else _CONTEXT_CHARACTERS)
                    for n, t in near.sort("line")["line", "text"].rows()
                }
                context = "\n".join(f">>> {text}" if n == number else text for n, text in shown.items())
                materials[name := _name_of(context)] = context
                items.append(Item("pruning", domain, meeting_id, number, shown[number], name, kept))
    return Sample.of("pruning", None, seed, source, items, materials)


def sample_judge(system: str, verdicts: pl.DataFrame, materials: Materials, source: str, seed: int) -> Sample:
    """Sample the judge's verdicts from rows of `fact_verdicts`, skipping the facts of any score that is NULL."""
    of_score = ("domain", "meeting_id", "dimension")
    scored = verdicts.filter(pl.col("verdict").is_not_null().all().over(of_score))
    scored = scored.with_columns(weight=1 / pl.len().over(of_score))
    items, used = [], {}
    for domain in sorted(set(scored["domain"])):
        in_domain = scored.filter(domain=domain)
        meetings = shuffled(set(in_domain["meeting_id"]), "annotate", seed, domain)[:JUDGED_MEETINGS]
        strata = defaultdict(list)
        for row in in_domain.filter(pl.col("meeting_id").is_in(meetings)).iter_rows(named=True):
            strata[row["dimension"], row["verdict"]].append(row)
        for task, verdict in ((task, verdict) for task in JUDGED_METRICS for verdict in (True, False)):
            drawn = shuffled(
                strata[task, verdict], "annotate", seed, task, key=lambda r: (r["meeting_id"], r["fact_id"])
            )
            for row in drawn[: TASKS[task].per_stratum]:
                material = materials[task, domain, row["meeting_id"]]
                used[name := _name_of(material)] = material
                items.append(
                    Item(task, domain, row["meeting_id"], row["fact_id"], row["fact"], name, verdict, row["weight"])
                )
    return Sample.of("judge", system, seed, source, items, used)


def _spread_over_meetings(lines: pl.DataFrame, domain: str, seed: int) -> Iterator[tuple[str, int]]:
    """Yield the meeting id and number of each sampled line, taking one line from each meeting in turn."""
    wanted = TASKS["pruning"].per_stratum
    numbers = dict(lines.group_by("meeting_id").agg("line").rows())
    meetings = shuffled(numbers, "annotate", seed, domain)[:wanted]
    queues = [[(name, n) for n in shuffled(numbers[name], "annotate", seed, name)[:wanted]] for name in meetings]
    yield from list(filter(None, chain.from_iterable(zip_longest(*queues))))[:wanted]


def _clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]} [...]"


def _name_of(material: str) -> str:
    return short(digest(material))

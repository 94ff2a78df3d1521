"""The top of the report, for a reader who has one minute and has not read the paper."""

from collections import Counter
from collections.abc import Iterator

import polars as pl

from meetmix_assets.analysis.contrasts import CANNOT_TELL, TOO_FEW, TOO_FEW_SCORES
from meetmix_assets.analysis.questions import CHOSEN_PAIR, Arm, Comparison
from meetmix_assets.analysis.recipes import Recipe
from meetmix_assets.reporting.blocks import Block, Cell, ReportSection, ReportTable, counted, number
from meetmix_assets.reporting.evidence import Evidence
from meetmix_assets.reporting.findings.baseline import against_baseline
from meetmix_assets.reporting.findings.choice import Choice, choose
from meetmix_assets.reporting.findings.verdicts import cures, not_scored, places, undecided_places
from meetmix_assets.study.metrics import LIKELIHOOD

_KINDS = {
    "adapter": ("fine-tuned model", "trained on a mixture of the domains"),
    "zero-shot": ("zero-shot model", "which got no fine-tuning"),
    "external": ("set", "of minutes made elsewhere"),
}
_METRICS = {
    "rougeLsum": "the overlap in wording with the reference, which is the minutes that a person wrote",
    "bertscore_f1": "the overlap in meaning with the reference",
    LIKELIHOOD: "how probable the model finds the reference minutes",
    "completeness": "the share of the reference's facts that the minutes capture, as a model judges it",
    "faithfulness": "the share of the minutes' facts that the transcript supports, as a model judges it",
    "conciseness": "the share of the minutes' facts that the reference also records, as a model judges it",
}
_SCHEMES = {
    "balanced": "A balanced mixture gives each domain the same number of training tokens.",
    "natural": "A natural mixture follows the domains' sizes.",
    "example": "An example mixture gives each domain the same number of meetings.",
}
_IN_A_CELL = {CANNOT_TELL: "within noise", TOO_FEW: "too few meetings", TOO_FEW_SCORES: "too few scores"}


def opening_sections(evidence: Evidence) -> list[ReportSection]:
    choice = choose(evidence)
    rivals = _rivals(evidence, choice) if choice else {}
    sections = [
        ReportSection("compared", "What was compared", list(_what_was_compared(evidence))),
        ReportSection("choice", "Which system to use", list(_which_to_use(evidence, choice))),
        ReportSection("gains", "What each domain gains or loses", list(_gains(choice, rivals)) if choice else []),
        ReportSection("confidence", "How far to trust this", list(_trust(evidence, choice, rivals))),
    ]
    return [section for section in sections if section.blocks]


def _what_was_compared(evidence: Evidence) -> Iterator[str]:
    scored = [evidence.systems[key] for key in evidence.board.scores.get(evidence.usual_metric, {})]
    if not scored:
        return
    kinds = Counter(system.kind for system in scored)
    parts = [
        f"{counted(kinds[kind], noun)}{' ' if kind == 'external' else ', '}{more}"
        for kind, (noun, more) in _KINDS.items()
        if kinds[kind]
    ]
    domains = ", ".join(f"{domain} ({size:,})" for domain, size in evidence.sizes.items())
    systems = f"{counted(len(scored), 'system')} {'was' if len(scored) == 1 else 'were'}"
    yield (
        f"{systems} scored on {counted(sum(evidence.sizes.values()), 'test meeting')} in "
        f"{counted(len(evidence.sizes), 'domain')} (a domain is one kind of meeting): {domains}. "
        f"The systems are: {'; '.join(parts)}."
    )
    if adapters := [system for system in scored if system.mixture]:
        schemes, conditions = {system.scheme for system in adapters}, {system.condition for system in adapters}
        terms = [sentence for scheme, sentence in _SCHEMES.items() if scheme in schemes]
        terms += ["Pruned means that filler lines were removed from the training transcripts."] * (
            "pruned" in conditions
        )
        yield " ".join(
            [
                f"A name such as {adapters[0].key} gives the model, the mixture, the training tokens, the transcripts "
                "and the seed, which is the number that decides a run's luck. A name without a seed stands for the "
                "mean over its seeds.",
                *terms,
            ]
        )
    measures = (
        f"{evidence.board.metrics[m].title} is {_METRICS.get(m, 'a metric of this study')}"
        for m in evidence.answer_metrics
    )
    if said := ". ".join(measures):
        yield f"{said}. Macro is the mean of the domains' scores, and micro is the mean over all meetings."


def _which_to_use(evidence: Evidence, choice: Choice | None) -> Iterator[str]:
    if choice:
        yield " ".join([choice.sentence, *choice.other_metrics()])
        if evidence.overall_metric:
            yield from filter(None, [against_baseline(evidence, evidence.overall_metric)[0]])
    elif not evidence.board.scores:
        yield "No system has a current score, so this report recommends none."
    elif not evidence.answer_metrics:
        yield "No metric of this study can be trusted on these minutes, so this report recommends no system."
    else:
        yield "Fewer than two systems can be compared, so this report recommends none."


def _rivals(evidence: Evidence, choice: Choice) -> dict[str, Comparison]:
    """Return the comparisons of the chosen system with the baseline, the runner-up and zero-shot, by their labels."""
    chosen, base = choice.recipe(choice.name), choice.advice.zero_shot
    named = {
        "the baseline": evidence.study.baseline,
        "the runner-up": choice.advice.ranking[1].name,
        "zero-shot": base and base.name,
    }
    taken, rivals = set(chosen.systems.values()), {}
    for role, name in named.items():
        rival: Recipe | None = choice.recipe(name) if name else None
        if rival and taken.isdisjoint(rival.systems.values()):
            taken |= set(rival.systems.values())
            comparison = Comparison(CHOSEN_PAIR, Arm((chosen,)), Arm((rival,)), None)
            if evidence.verdicts(comparison, choice.advice.metric):
                rivals[f"{role}, {comparison.b.name(comparison.b.runs)}"] = comparison
    return rivals


def _gains(choice: Choice, rivals: dict[str, Comparison]) -> Iterator[Block]:
    evidence, metric = choice.evidence, choice.advice.metric
    domains, (better, worse) = evidence.domains_for(metric), evidence.better_and_worse(metric)
    found = {label: evidence.verdicts(comparison, metric) for label, comparison in rivals.items()}
    for label, rows in found.items():
        clear = [
            f"{verb} in {where}"
            for v, verb in ((better, "gains"), (worse, "loses"))
            if (where := places(rows, domains, v))
        ]
        start = f"Against {label}, it {' and '.join(clear) or 'has no clear gain or loss'}."
        yield " ".join([start, *undecided_places(rows, domains)])

    def cell(row: dict[str, object]) -> Cell:
        word, style = {better: ("gain", "higher"), worse: ("loss", "lower")}.get(str(row["verdict"])) or (
            _IN_A_CELL[str(row["verdict"])],
            "",
        )
        return Cell(number(row["difference"], signed=True), word, style)  # type: ignore[arg-type]

    if found:
        scores = choice.advice.ranking[0].by_domain
        yield ReportTable(
            "gains",
            f"{evidence.board.metrics[metric].label} of {choice.name}, and how far it is from the others.",
            ["domain", "score", *(f"minus {label.partition(',')[0]}" for label in found)],
            [
                [
                    [domain, number(scores[domain]), *(cell(rows[domain]) for rows in found.values())]
                    for domain in domains
                ]
            ],
            pl.DataFrame([rows[d] for rows in found.values() for d in domains], infer_schema_length=None)[
                "arm_a",
                "arm_b",
                "metric",
                "domain",
                "n",
                "score_a",
                "score_b",
                "difference",
                "ci_low",
                "ci_high",
                "verdict",
            ],
        )


def _trust(evidence: Evidence, choice: Choice | None, rivals: dict[str, Comparison]) -> Iterator[str]:
    if choice:
        said = [
            "A gap is called clear, a gain or a loss only if chance alone would give it less than one time in twenty."
        ]
        leader = choice.advice.ranking[0]
        if choice.recipe(choice.name).is_trained and len(leader.systems) == 1:
            said.append(
                "The chosen system was trained with one seed, so it may have been lucky. Add two more to be sure."
            )
        if rivals:
            metric = choice.advice.metric
            said += cures(evidence.verdicts(next(iter(rivals.values())), metric), evidence.domains_for(metric))
        said += ["`meetmix advise` says how many more seeds or meetings would settle the choice."] * (
            not choice.is_clear
        )
        yield " ".join(said)
    yield from evidence.left_out_of_answers
    yield from not_scored(
        evidence, [key for key in evidence.systems if key not in evidence.board.scores.get(evidence.usual_metric, {})]
    )

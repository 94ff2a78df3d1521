"""The study's answer in a few plain sentences, for the end of `meetmix run`."""

from collections.abc import Iterator

from meetmix_assets.core.text import for_study
from meetmix_assets.core.wording import counted
from meetmix_assets.decision.gaps import NEEDS_SEEDS
from meetmix_assets.decision.questions import Comparison
from meetmix_assets.decision.recipes import Recipe
from meetmix_assets.report.blocks import number
from meetmix_assets.report.caveats import flaws_of, leaders_contradictions
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.report.findings.verdicts import disagreements, findings_on, lead_comparison
from meetmix_assets.report.findings.wording import BETTER, WORSE, in_words, tally_in_words
from meetmix_assets.report.search import search_outcome
from meetmix_assets.study.metrics import LIKELIHOOD
from meetmix_assets.study.searches import Search, search_for, searches_of


def conclusion(evidence: Evidence) -> list[str]:
    """Return sentences on what beats the baseline, what to use, whether training helps and how the mixtures differ.

    The other research questions are answered in the report.
    """
    decision = evidence.decision
    if not evidence.board.scores:
        return []
    lines = [decision.summary, decision.on_cost, *(found.text for found in leaders_contradictions(evidence))]
    if evidence.overall_metric:
        lines += _against_zero_shot(evidence, evidence.overall_metric)
    lines += [*_between_mixtures(evidence), *_searched(evidence), *_between_models(evidence), *decision.cautions]
    return [for_study(line, evidence.study_option) for line in lines if line]


def _asked(evidence: Evidence, question: str) -> list[Comparison]:
    return [comparison for comparison in evidence.comparisons if comparison.question == question]


def _against_zero_shot(evidence: Evidence, metric: str) -> Iterator[str]:
    asked, title = _asked(evidence, "zero-shot"), evidence.board.metrics[metric].title
    macro = [mean for comparison in asked for mean in findings_on(evidence, comparison, metric).means[:1]]
    if not macro:
        return
    if all(mean.outcome == BETTER for mean in macro):
        yield f"Fine-tuning helps: every trained mixture beats the untrained model (zero-shot) on macro {title}."
    elif all(mean.outcome == NEEDS_SEEDS for mean in macro):
        yield "Whether fine-tuning helps needs more seeds: each trained mixture has only one."
    else:
        against = f"Against the untrained model (zero-shot) on macro {title}"
        yield f"{against}, fine-tuning is {tally_in_words(macro)} of {counted(len(macro), 'comparison')}."
    yield from (
        f"  {flaw.text}" for flaw in flaws_of(evidence, [s for c in asked for s in c.b.recipe.systems.values()])
    )


def _between_mixtures(evidence: Evidence) -> Iterator[str]:
    searched = {search.series.scheme for search in searches_of(evidence.study).values()}
    fixed = [comparison for comparison in _asked(evidence, "schemes") if comparison.a.recipe.scheme not in searched]
    if lead := lead_comparison(evidence, _asked(evidence, "rq1") or fixed, evidence.decision.metric):
        yield from _verdicts(evidence, lead, "The {} mixture against the {} one")


def _searched(evidence: Evidence) -> Iterator[str]:
    """Yield what each searched scheme chose at its largest budget, and how that did on the test meetings."""
    searches = list(searches_of(evidence.study).values())
    searches.sort(key=lambda search: (search.series.condition == "pruned", search.budget_tokens))
    for search in {search.series.scheme: search for search in searches}.values():
        yield search_outcome(evidence, search) or ""
        confirming = [c for c in _distinct_schemes(evidence) if _search_of(evidence, c.a.recipe) == search]
        if lead := lead_comparison(evidence, confirming, evidence.decision.metric):
            yield from _verdicts(evidence, lead, "The searched mixture '{}' against the {} one")


def _search_of(evidence: Evidence, recipe: Recipe) -> Search | None:
    mixture = evidence.systems[next(iter(recipe.systems.values()))].mixture
    return search_for(evidence.study, mixture) if mixture else None


def _distinct_schemes(evidence: Evidence) -> list[Comparison]:
    """Return the comparisons of schemes, except between balanced and a search that chose the same shares."""

    def is_balanced(recipe: Recipe) -> bool:
        search = _search_of(evidence, recipe)
        return search is not None and evidence.read("searched_shares", [search.key])["quota_tokens"].n_unique() == 1

    return [c for c in _asked(evidence, "schemes") if not (c.b.recipe.scheme == "balanced" and is_balanced(c.a.recipe))]


def _between_models(evidence: Evidence) -> Iterator[str]:
    """Yield the verdicts on each model that is `like` another, and set its gap beside that between mixtures."""
    mixtures = lead_comparison(
        evidence, _asked(evidence, "rq1") or _distinct_schemes(evidence), evidence.decision.metric
    )
    for name, model in evidence.study.models.items():
        pairs = [c for c in _asked(evidence, "models") if {c.a.recipe.model, c.b.recipe.model} == {name, model.like}]
        if lead := lead_comparison(evidence, pairs, evidence.decision.metric):
            yield from _verdicts(evidence, lead, "The recipe {} against {}")
            of_recipe, of_mixture = _size(evidence, lead), mixtures and _size(evidence, mixtures)
            if of_recipe and of_mixture:
                title = evidence.decision.goal.metric.title
                yield f"  On macro {title}, the recipe makes {of_recipe}, and the mixture {of_mixture}."


def _size(evidence: Evidence, comparison: Comparison) -> str | None:
    macro = next(iter(findings_on(evidence, comparison, evidence.decision.metric).means), None)
    if macro is None or macro.difference is None:
        return None
    doubt = "" if macro.outcome in (BETTER, WORSE) else " (which may be noise)"
    return f"a difference of {number(abs(macro.difference))}{doubt}"


def _verdicts(evidence: Evidence, lead: Comparison, heading: str) -> Iterator[str]:
    pair = findings_on(evidence, lead, evidence.decision.metric)
    yield f"{heading.format(pair.a, pair.b)} ({pair.setting}):"
    shown = (evidence.decision.metric, evidence.overall_metric, LIKELIHOOD, *evidence.board.added_metrics)
    for metric in evidence.analysis.metrics:
        if metric in shown and (found := findings_on(evidence, lead, metric)).domains:
            yield f"  {found.metric.label}: {in_words(found.a, found.domains)}."
    yield from (f"  {sentence}" for sentence in disagreements(evidence, lead))
    yield from (f"  {flaw.text}" for flaw in flaws_of(evidence, lead.systems))

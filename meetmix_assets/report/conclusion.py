"""The study's answer in a few plain sentences, for the end of `meetmix run`."""

from collections.abc import Iterator

from meetmix_assets.core.wording import counted
from meetmix_assets.decision.gaps import EQUIVALENT, HIGHER, LOWER, NEEDS_SEEDS
from meetmix_assets.decision.questions import Comparison
from meetmix_assets.decision.recipes import Recipe
from meetmix_assets.report.blocks import number
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.report.findings.baseline import baseline_answer
from meetmix_assets.report.findings.verdicts import arm_labels, disagreements, findings_on, lead_comparison, seeds_label
from meetmix_assets.report.findings.wording import BETTER, WORSE, in_words, outcome_of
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
    lines = [baseline_answer(evidence, decision.metric)[0], decision.summary, decision.on_cost]
    if evidence.overall_metric:
        lines += _against_zero_shot(evidence, evidence.overall_metric)
    lines += [*_between_mixtures(evidence), *_searched(evidence), *_between_models(evidence)]
    return [*filter(None, lines), *decision.cautions]


def _asked(evidence: Evidence, question: str) -> list[Comparison]:
    return [comparison for comparison in evidence.comparisons if comparison.question == question]


def _against_zero_shot(evidence: Evidence, metric: str) -> Iterator[str]:
    headlines = (evidence.headline(comparison, metric) for comparison in _asked(evidence, "zero-shot"))
    if not (
        verdicts := [outcome_of(rows["macro"]["verdict"], evidence.board.metrics[metric]) for rows in headlines if rows]
    ):
        return
    better, worse, total = verdicts.count(BETTER), verdicts.count(WORSE), len(verdicts)
    title = evidence.board.metrics[metric].title
    if better == total:
        yield f"Fine-tuning helps: every trained mixture beats the untrained model (zero-shot) on macro {title}."
    elif verdicts.count(NEEDS_SEEDS) == total:
        yield "Whether fine-tuning helps needs more seeds: each trained mixture has only one."
    elif verdicts.count(EQUIVALENT) == total:
        yield f"Fine-tuning makes no difference that matters: every mixture is equivalent to zero-shot on {title}."
    elif not better and not worse:
        yield f"Cannot tell whether fine-tuning helps: no trained mixture clearly differs from zero-shot on {title}."
    else:
        yield (
            f"On macro {title}, the untrained model (zero-shot) is beaten by {better} of "
            f"{counted(total, 'trained mixture')}, and beats {worse}."
            + (" The rest are not shown to differ from it." if better + worse < total else "")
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
    macro = evidence.headline(comparison, evidence.decision.metric)["macro"]
    if macro["difference"] is None:
        return None
    doubt = "" if macro["verdict"] in (HIGHER, LOWER) else " (which may be noise)"
    return f"a difference of {number(abs(macro['difference']))}{doubt}"


def _verdicts(evidence: Evidence, lead: Comparison, heading: str) -> Iterator[str]:
    (a, b, shared), macro = arm_labels(lead), evidence.headline(lead, evidence.decision.metric)["macro"]
    yield f"{heading.format(a, b)} ({shared}, {seeds_label(macro)}):"
    shown = (evidence.decision.metric, evidence.overall_metric, LIKELIHOOD, *evidence.board.added_metrics)
    for metric in evidence.analysis.metrics:
        if metric in shown and (findings := findings_on(evidence, lead, metric)):
            by_domain = [finding for finding in findings if finding.place in evidence.sizes]
            yield f"  {evidence.board.metrics[metric].label}: {in_words(a, by_domain)}."
    yield from (f"  {sentence}" for sentence in disagreements(evidence, lead))

"""The `gate` asset: whether an adapter should replace the baseline. Its answers are kept in `decision_history`."""

from dataclasses import dataclass

from meetmix_assets.assets.answers.comparing import score_partitions, scoreboard
from meetmix_assets.assets.answers.history import DECISION_HISTORY, answer_of, history_of
from meetmix_assets.assets.evaluation.seed_choice import choose_seed
from meetmix_assets.assets.evidence_steps import EVIDENCE_STEPS
from meetmix_assets.assets.step import Built, Check, Job, partitions, step
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import digest
from meetmix_assets.core.text import Text, joined
from meetmix_assets.decision.gate import Gate, GateRules, Ground, pass_through_gate
from meetmix_assets.decision.goal import goal_for
from meetmix_assets.decision.recipes import Recipe, recipe_named, recipes_of, zero_shot_base
from meetmix_assets.report.gate import gate_in_words
from meetmix_assets.store.history import HistoryEntry, remember
from meetmix_assets.store.outputs import Draft, Finding, Fingerprint, Partition
from meetmix_assets.study.grid import WHOLE_STUDY

GATE = Partition("gate", WHOLE_STUDY)
_CONTRASTS = Partition("contrasts", WHOLE_STUDY)
_CHECK = "should_promote"


@dataclass(frozen=True)
class GateAnswer:
    gate: Gate
    lines: list[Text]
    entry: HistoryEntry | None
    """None if nothing was compared, so that there is nothing to keep."""


@dataclass(frozen=True)
class _Adapter:
    weights: str | None
    against: Ground | None
    """What speaks against it, whatever its scores."""


def ask_gate(job: Job, system: str | None = None) -> GateAnswer:
    """Judge the adapter that each recipe would ship, or only the one that `system` names, and keep the answer."""
    workspace, recipes = job.workspace, recipes_of(job.workspace.systems.values())
    adapters, baselines = _adapters(job, system), _baselines(workspace, recipes)
    if not adapters:
        lack = f"{system} is no adapter" if system else "The study trains no adapter"
        raise MeetMixError(f"{lack} that could replace the baseline.")
    if not baselines:
        raise MeetMixError(
            'The gate has nothing to compare with. Add [service] or a baseline, or "zero-shot" to a grid\'s schemes.'
        )
    # A user who names an adapter may have chosen it by its scores, from among them all.
    is_open = (not a.against or a.against.reason not in ("undone", "promoted before") for a in adapters.values())
    candidates = sum(bool(s.mixture) for s in workspace.systems.values()) if system else sum(is_open)
    board, against = scoreboard(job), {key: adapter.against for key, adapter in adapters.items()}
    is_judged = any(workspace.systems[key].mixture for key in workspace.judged_systems)
    rules = GateRules(candidates, is_judged, _doubt_about_the_meetings(job))
    found = pass_through_gate(board, goal_for(board, job.study.decision), recipes, against, baselines, rules)
    weights = {key: adapter.weights for key, adapter in adapters.items() if adapter.weights}
    answer = answer_of(job, found, weights, board.panel.meetings)
    entry = remember(workspace.folder, answer) if answer else None
    return GateAnswer(found, gate_in_words(found, workspace.in_service), entry)


def _baselines(workspace: Workspace, recipes: list[Recipe]) -> list[Recipe]:
    if workspace.study.baseline:
        return [recipe_named(workspace.study.baseline, recipes)]
    own = (zero_shot_base(recipe, recipes) for recipe in recipes if recipe.is_trained)
    return list(dict.fromkeys(filter(None, own)))


def _adapters(job: Job, system: str | None = None) -> dict[str, _Adapter]:
    systems, baseline = job.workspace.systems, job.study.baseline
    recipes = recipes_of(systems.values())
    in_use = recipe_named(baseline, recipes).systems.values() if baseline else ()
    earlier, found = _settled_by_promotions(history_of(job.workspace)), {}
    if system:  # Naming an adapter makes it a candidate again, unless it is in service.
        live = Ground("promoted before", [job.workspace.in_service or ""])
        earlier = {weights: ground for weights, ground in earlier.items() if ground == live}
    for recipe in [recipe_named(system, recipes)] if system else recipes:
        if not (keys := [key for key in recipe.systems.values() if systems[key].mixture and key not in in_use]):
            continue
        seed = choose_seed(job, keys)
        if seed is None or not seed.is_current:
            found[seed.key if seed else keys[0]] = _Adapter(None, Ground("not scored"))
        else:
            weights = seed.adapter.manifest.digests["weights"]
            failed = Ground("failed a check", list(seed.failed_checks)) if seed.failed_checks else None
            settled = earlier.get(weights)
            is_closed = settled and settled.reason != "passed over"
            found[seed.key] = _Adapter(weights, settled if is_closed else failed or settled)
    return found


def _settled_by_promotions(history: list[HistoryEntry]) -> dict[str, Ground]:
    """Return what became of the adapters that took part in a promotion, by the digest of their weights.

    Without this, two within the margin of each other would take turns, and an undo would last until the next run.
    """
    passed_over, promoted = dict[str, Ground](), dict[str, Ground]()
    for entry in sorted(history, key=lambda entry: entry.promoted_at or entry.decided_at):
        if entry.promoted:
            weights, version = entry.answer.weights, [entry.promoted]
            others = Ground("undone" if entry.undone_at else "passed over", version)
            passed_over |= dict.fromkeys(weights.values(), others)
            promoted[weights[entry.answer.system]] = Ground("undone" if entry.undone_at else "promoted before", version)
    return passed_over | promoted


def _checks_of_the_meetings(workspace: Workspace) -> list[Partition]:
    return [*partitions("corpora", workspace.study.domains), Partition("audit", WHOLE_STUDY)]


def _doubt_about_the_meetings(job: Job) -> Ground | None:
    """A test meeting that is also in training would flatter the new adapter."""
    outputs = [(p.asset, job.inputs.current(p)) for p in _checks_of_the_meetings(job.workspace)]
    failed = {
        name
        for asset, output in outputs
        for name, found in (output.manifest.findings.items() if output else ())
        if not found.passed and EVIDENCE_STEPS[asset].severity_of(name) == "error"
    }
    if failed:
        return Ground("flawed meetings", sorted(failed))
    return None if all(output for _, output in outputs) else Ground("not audited")


def _keys(workspace: Workspace) -> list[str]:
    study, systems = workspace.study, workspace.systems.values()
    in_use = recipe_named(study.baseline, recipes_of(systems)).systems.values() if study.baseline else ()
    has_adapters = any(system.mixture and system.key not in in_use for system in systems)
    can_be_asked = not (workspace.last_check or workspace.service_problem)
    return [WHOLE_STUDY] if (study.service or study.baseline) and has_adapters and can_be_asked else []


def _fingerprint(job: Job) -> Fingerprint:
    return {
        "the version in service": job.workspace.in_service,
        **job.reads_whole([_CONTRASTS]),
        **job.draws_on(_checks_of_the_meetings(job.workspace)),
        "the candidates": digest({key: vars(adapter) for key, adapter in _adapters(job).items()}),
    }


@step(
    version=1,
    keys=_keys,
    is_partitioned=False,
    upstream=lambda _workspace, _key: [_CONTRASTS],
    draws_on=lambda workspace: [*_checks_of_the_meetings(workspace), *score_partitions(workspace)],
    fingerprint=_fingerprint,
    checks={_CHECK: Check("An adapter should replace the baseline.", "note")},
    tables={"decision_history": DECISION_HISTORY},
)
def gate(job: Job, _draft: Draft) -> Built:
    """Says whether an adapter should replace the baseline, in a study that has a baseline or a service. A row of
    `decision_history` is one such answer, this week's or an earlier one.
    """
    answer = ask_gate(job)
    found = answer.gate
    return Built(
        findings={_CHECK: Finding(found.verdict == "promote", str(joined(answer.lines)))},
        metadata={"verdict": found.verdict, "reason": found.first.reason, "system": found.first.system},
    )

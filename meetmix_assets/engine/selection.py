"""Selecting the partitions that a command applies to, in build order."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from fnmatch import fnmatchcase

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError, suggest
from meetmix_assets.store.outputs import Partition


def all_partitions(workspace: Workspace) -> list[Partition]:
    return [Partition(asset, key) for asset, step in STEPS.items() for key in step.keys(workspace)]


def select_partitions(
    workspace: Workspace, until: str | None = None, seeds: Sequence[int] = (), only: Sequence[str] = ()
) -> list[Partition]:
    """Return the chosen partitions and their upstreams, in the order in which a run builds them."""
    if until is not None and until not in STEPS:
        raise MeetMixError(f"--until: unknown asset '{until}'. {suggest(until, STEPS)}")
    seed_of = {key: mixture.seed for key, mixture in workspace.mixtures.items()}
    seed_of |= {key: system.mixture.seed for key, system in workspace.systems.items() if system.mixture}
    for seed in seeds:
        if seed not in seed_of.values():
            known = ", ".join(map(str, dict.fromkeys(seed_of.values()))) or "none"
            raise MeetMixError(f"--seed: the study has no seed {seed} (its seeds: {known}). Add it to a grid.")

    targets = [p for p in all_partitions(workspace) if until in (None, p.asset)]
    if until and (draws_on := STEPS[until].draws_on):
        targets += draws_on(workspace)
    # Zero-shot and external systems have no seed, so they are selected with every seed.
    targets = [p for p in targets if not seeds or _system_of(p) not in seed_of or seed_of[_system_of(p)] in seeds]
    for pattern in only:
        if not any(_matches(target, pattern) for target in targets):
            raise MeetMixError(
                f"--only: no partition matches '{pattern}'. {suggest(pattern, [p.key for p in targets])}"
            )
    targets = [p for p in targets if not only or any(_matches(p, pattern) for pattern in only)]
    return with_upstreams(workspace, targets)


def copied_trainings(workspace: Workspace, chosen: Iterable[Partition]) -> dict[Partition, Partition]:
    """Return each training that can be copied from an earlier one, with that one."""
    first: dict[Hashable, Partition] = {}
    copies = {}
    for partition in chosen:
        if training := STEPS[partition.asset].training:
            original = first.setdefault(training(workspace, partition.key), partition)
            if original != partition:
                copies[partition] = original
    return copies


def upstream_closure(workspace: Workspace, targets: Sequence[Partition]) -> set[Partition]:
    """Return the targets and all their direct and indirect upstreams, unordered."""
    chosen, waiting = set(), list(targets)
    while waiting:
        if (partition := waiting.pop()) not in chosen:
            chosen.add(partition)
            waiting += STEPS[partition.asset].upstream(workspace, partition.key)
    return chosen


def with_upstreams(workspace: Workspace, targets: Sequence[Partition]) -> list[Partition]:
    chosen = upstream_closure(workspace, targets)
    # Build the data first, so that bad input and small quotas show up before any training. Then run the pilots and what
    # waits for them, and then the systems. Run the judge after the training.
    position = {key: number for number, key in enumerate(workspace.systems)}
    in_order = [partition for partition in all_partitions(workspace) if partition in chosen]
    scoring_turn = _scoring_turns(workspace)
    searching = _trainings_and_downstream(workspace, in_order)

    def turn(partition: Partition) -> tuple[bool, bool, int, bool]:
        step = STEPS[partition.asset]
        system = position.get(_system_of(partition), -1)
        if not step.training:
            system = scoring_turn.get(_system_of(partition), system)
        return bool(step.draws_on), step.runs_last, system, system < 0 and partition in searching

    return sorted(in_order, key=turn)


def _scoring_turns(workspace: Workspace) -> dict[str, int]:
    """Let a seed's adapters of one vLLM model write their minutes after the last is trained, from one engine.

    The model's first adapter does not wait, so that a fault in generation or scoring shows early.
    """
    groups, seen = defaultdict(list), set()
    for number, (key, system) in enumerate(workspace.systems.items()):
        if system.mixture and workspace.study.models[system.model].engine == "vllm":
            if system.model in seen:
                groups[system.model, system.seed].append((key, number))
            seen.add(system.model)
    return {key: group[-1][1] for group in groups.values() for key, _ in group}


def _trainings_and_downstream(workspace: Workspace, in_order: Sequence[Partition]) -> set[Partition]:
    found: set[Partition] = set()
    for partition in in_order if workspace.pilots else ():
        step = STEPS[partition.asset]
        if step.training or not found.isdisjoint(step.upstream(workspace, partition.key)):
            found.add(partition)
    return found


def _system_of(partition: Partition) -> str:
    return STEPS[partition.asset].system_of(partition.key)


def _matches(partition: Partition, pattern: str) -> bool:
    return fnmatchcase(partition.key, pattern) or fnmatchcase(_system_of(partition), pattern)

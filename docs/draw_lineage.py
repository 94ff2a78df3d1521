"""Redraw lineage.png from the Dagster definitions of a study that has every kind of asset that a grid can ask for.

python docs/draw_lineage.py
"""

import tempfile
from collections import defaultdict
from functools import cache
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.defs import build_definitions
from meetmix_assets.report.plotting import GREY, colour

STUDY = """
extends = "short-meetings"
corpora = { mb = {}, ours = { path = "ours.jsonl", minutes_from = "gpt-4o" } }
metrics.custom.brevity = { function = "mine.py:brevity" }
schemes.best = { kind = "search" }
grid = [{ models = ["smollm2-135m"], schemes = ["zero-shot", "best", "balanced"], budgets = ["24K"] }]
"""


def assets() -> tuple[dict[str, set[str]], dict[str, str]]:
    """Return each asset's parents, and its group."""
    with tempfile.TemporaryDirectory() as folder:
        (study := Path(folder, "everything.toml")).write_text(STUDY)
        nodes = list(build_definitions(Workspace.open(study, Path(folder))).resolve_asset_graph().asset_nodes)
    parents = {node.key.path[0]: {parent.path[0] for parent in node.parent_keys} for node in nodes}
    return parents, {node.key.path[0]: node.group_name for node in nodes}


def main() -> None:
    parents, groups = assets()

    @cache
    def ancestors(asset: str) -> frozenset[str]:
        return frozenset(parents[asset].union(*map(ancestors, parents[asset])))

    @cache
    def depth(asset: str) -> int:
        return 1 + max(map(depth, parents[asset]), default=0)

    arrows = [
        (p, asset) for asset, direct in parents.items() for p in sorted(direct.difference(*map(ancestors, direct)))
    ]
    # An asset whose arrow skips many rows gets a column to itself, so that the arrow crosses no box.
    apart = [parent for parent, asset in arrows if depth(asset) - depth(parent) > 2]
    rows = defaultdict(list)
    for asset in sorted(
        parents.keys() - set(apart), key=lambda a: (-sum(a in ancestors(b) for b in parents), len(parents[a]), a)
    ):
        rows[depth(asset)].append(asset)
    places = {asset: (column, -row) for row, found in rows.items() for column, asset in enumerate(found)}
    places |= {asset: (column, -depth(asset) - 1) for column, asset in enumerate(apart, max(map(len, rows.values())))}
    shades = {group: colour(n) + "40" for n, group in enumerate(sorted(set(groups.values())))}

    figure = Figure(figsize=(12, 7.5), layout="constrained")
    axes = figure.add_subplot(xlim=(-0.6, max(x for x, _ in places.values()) + 0.6), ylim=(-len(rows) - 0.5, -0.5))
    axes.set_axis_off()
    boxes = {
        asset: axes.text(
            *place, asset, ha="center", va="center", bbox={"boxstyle": "round", "fc": shades[groups[asset]]}
        )
        for asset, place in places.items()
    }
    for parent, asset in arrows:
        style = {"arrowstyle": "->", "color": GREY, "connectionstyle": "angle" if parent in apart else "arc3"}
        ends = {"patchA": boxes[parent].get_bbox_patch(), "patchB": boxes[asset].get_bbox_patch()}
        axes.annotate("", places[asset], places[parent], arrowprops=style | ends)
    handles = [Patch(color=shade, label=group) for group, shade in shades.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), frameon=False)
    figure.savefig(Path(__file__).with_name("lineage.png"), dpi=110)


if __name__ == "__main__":
    main()

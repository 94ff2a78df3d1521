"""Printing the cost of a study."""

import json
import math
from dataclasses import asdict
from typing import TYPE_CHECKING

from meetmix_assets.cli.common.console import print_table
from meetmix_assets.core.progress import log, printable

if TYPE_CHECKING:
    from meetmix_assets.engine.forecast.quote import Quote

_COLUMNS = (
    "stage",
    "model",
    "partitions",
    "model starts",
    "GPU hours",
    "elapsed hours",
    "API tokens",
    "disk GB",
    "money",
)


def print_quote(quote: "Quote", as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(quote), indent=2))
    else:
        rows = [
            [
                *(stage.asset, stage.model, stage.partitions, stage.model_starts or ""),
                *map(_range, (stage.gpu_hours, stage.elapsed_hours, stage.api_tokens, (stage.disk_gb,), stage.money)),
            ]
            for stage in filter(None, (*quote.stages, quote.total, quote.expected, quote.worst_case))
        ]
        print_table(_COLUMNS, rows, "The cost of what is left to build")
        print(printable("\nIt assumes:\n" + "\n".join(f"- {line}" for line in quote.assumptions)))
    for warning in quote.warnings:
        log.warning(warning)


def _range(ends: tuple[float, ...]) -> str:
    """Show two significant figures, since a forecast has no more."""

    def rounded(value: float) -> str:
        places = 1 - math.floor(math.log10(value))
        return f"{round(value, places):,.{min(2, max(0, places))}f}"

    return " to ".join(dict.fromkeys(rounded(value) for value in ends if value))

"""The section [decision]: what "best" means, for `run`, the report, `advise`, `compare` and the model card."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from meetmix_assets.study.values import Number, Section

_BY_DOMAIN = TypeAdapter(dict[str, Annotated[Number, Field(ge=0, le=1e15)]])


def _read_weights(written: Any) -> Any:
    if isinstance(written, str) and written.strip().lower() in ("macro", "micro"):
        return written.strip().lower()
    try:
        stated = _BY_DOMAIN.validate_python(written)
    except ValidationError:
        raise ValueError(
            'write "macro", "micro", or a number of 0 or more for each domain, as in { ami = 3, epm = 1 }.'
        ) from None
    weights = {domain.strip().lower(): weight for domain, weight in stated.items()}
    if len(weights) < len(stated):
        raise ValueError("a domain is there twice. Keep one.")
    if not any(weights.values()):
        raise ValueError("at least one domain needs a weight above zero.")
    return weights


class DecisionSettings(Section):
    metric: str | None = None
    """The metric that ranks the systems. By default it is ROUGE-Lsum or, if that has no usable score, another metric
    that has."""
    weights: Annotated[Literal["macro", "micro"] | dict[str, float], BeforeValidator(_read_weights)] = "macro"
    """How much each domain counts, as in `{ ami = 3, epm = 1 }`. A domain that you leave out counts nothing. With
    "macro" every domain counts the same, and with "micro" every test meeting does."""
    require: dict[str, Number] = Field(default={})
    """Rules out any system whose weighted score on another metric is worse than a limit, as in `{ faithfulness = 0.8
    }`."""
    margin: Number | None = None
    """The largest gap in `metric` that you do not care about, such as 0.02. Systems that are shown to be closer are
    called equivalent."""

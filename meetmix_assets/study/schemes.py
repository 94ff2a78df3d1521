"""A section under [schemes]: a way to choose the training meetings."""

from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, model_validator

from meetmix_assets.study.values import Budget, Count, Number, Section

MAX_PILOTS = 200


class CustomScheme(Section):
    kind: Literal["temperature", "capped", "weights", "search"]
    """How the shares are chosen."""
    alpha: Annotated[Number, Field(ge=0, le=10)] | None = None
    """For temperature: shares are in proportion to `tokens ** alpha`, so 0 is balanced and 1 is natural."""
    max_repeats: Annotated[Number, Field(gt=0)] | None = None
    """For capped and search: the most times that a domain's training meetings are repeated. A search has 4."""
    weights: dict[str, Annotated[Number, Field(ge=0)]] | None = None
    """For weights, each training domain's share. For search, how much its dev loss matters."""
    model: str | None = None
    """For search: the model that the pilots train. By default it is the grid's."""
    pilots: Annotated[Count, Field(le=MAX_PILOTS)] | None = None
    """For search: the number of pilots. By default 12, or twice the domains if that is more. The least is the
    number of training domains plus 3."""
    pilot_budget: Budget | None = None
    """For search: the tokens of each pilot. By default a quarter of each budget, or up to half to get 24 steps.
    State it to share one series of pilots among all budgets."""

    model_written: bool = True
    """With false, the mixture draws only meetings whose minutes people wrote."""

    @property
    def parameters(self) -> dict[str, JsonValue]:
        return self.model_dump(exclude={"kind", "model_written"}, exclude_none=True)

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        needed = {"temperature": "alpha", "capped": "max_repeats", "weights": "weights"}.get(self.kind)
        if needed and list(self.parameters) != [needed]:
            raise ValueError(f"a scheme of the kind '{self.kind}' takes the key {needed}, and no other.")
        if self.kind == "search" and self.alpha is not None:
            raise ValueError("a search takes the keys model, pilots, pilot_budget, weights and max_repeats, not alpha.")
        if self.kind == "search" and not self.model_written:
            raise ValueError("a search draws on all the training meetings. Remove model_written.")
        if self.weights is not None and not any(self.weights.values()):
            raise ValueError("at least one domain needs a weight above zero.")
        return self

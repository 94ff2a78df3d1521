"""A section under [schemes]: a way to choose the training meetings."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from meetmix_assets.study.metrics import locate_function
from meetmix_assets.study.values import Budget, Count, FilePath, Minutes, Number, SchemeName, Section

MAX_PILOTS = 200
FUNCTION_MINUTES = 10

_KEYS_OF_EVERY_KIND = {"kind", "domains", "shuffle", "model_written"}
_NEEDED_KEY = {"function": "function", "temperature": "alpha", "capped": "max_repeats", "weights": "weights"}
_OPTIONAL_KEYS = {
    "function": ["files", "time_limit"],
    "search": ["model", "pilots", "pilot_budget", "weights", "max_repeats"],
}

_AS_A_LIST = BeforeValidator(lambda written: [written] if isinstance(written, str) else written)


class CustomScheme(Section):
    kind: Literal["function", "temperature", "capped", "weights", "search"] = "function"
    """How the meetings are chosen: by a function of yours, or at random in shares that the other kinds compute."""
    function: Annotated[str, AfterValidator(locate_function)] | None = None
    """A Python file and a function in it, as in "mine.py:select". It is called as `select(pool, budget, seed)`, and
    returns a list of `(domain, meeting_id)`."""
    files: Annotated[list[FilePath], _AS_A_LIST] | None = None
    """For a function: the files or folders that it reads through a compiled library other than polars. An edit to one
    of them draws the mixtures again."""
    time_limit: Minutes | None = None
    """For a function: how long one call may take, as in "2h" or a number of minutes. By default it is 10 minutes."""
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

    domains: Annotated[list[SchemeName], _AS_A_LIST] | None = None
    """The domains that the scheme trains on, and whose dev meetings choose the best epoch. By default, all that are not
    test_only. Its adapters are tested on every domain."""
    shuffle: bool = True
    """With false, every epoch trains on the examples in the same order, which for a function is the one it returned."""
    model_written: bool = True
    """With false, the mixture draws only meetings whose minutes people wrote."""

    @property
    def parameters(self) -> dict[str, JsonValue]:
        """The keys that belong to its kind."""
        return self.model_dump(exclude=_KEYS_OF_EVERY_KIND, exclude_none=True)

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        needed, optional = _NEEDED_KEY.get(self.kind), _OPTIONAL_KEYS.get(self.kind, [])
        if self.kind == "function" and not self.function:
            raise ValueError(
                'it needs a function, as in function = "mine.py:select", or a kind: temperature, capped, weights or '
                'search. For equal shares, write kind = "temperature" and alpha = 0.'
            )
        if needed and not optional and list(self.parameters) != [needed]:
            raise ValueError(f"a scheme of the kind '{self.kind}' takes the key {needed}, and no other.")
        if foreign := [key for key in self.parameters if key not in (needed, *optional)]:
            keys = ", ".join(filter(None, [needed, *optional]))
            raise ValueError(f"a {self.kind} takes the keys {keys}, not {foreign[0]}.")
        if self.kind == "search" and not self.model_written:
            raise ValueError("a search draws on all the training meetings. Remove model_written.")
        if self.domains == []:
            raise ValueError("domains is empty. Name at least one, or remove the key to train on all.")
        if self.weights is not None and not any(self.weights.get(domain) for domain in self.domains or self.weights):
            raise ValueError("at least one domain needs a weight above zero.")
        return self

"""The section [privacy]."""

from pydantic import ValidationInfo, field_validator

from meetmix_assets.study.metrics import locate_function
from meetmix_assets.study.values import Section


class Privacy(Section):
    redact: bool | str = False
    """With true, people's names, e-mail addresses and phone numbers are replaced as each corpus is read. To find the
    names yourself, give a Python file and a function in it, as in "mine.py:find_names"."""

    @field_validator("redact", mode="before")
    @classmethod
    def _is_a_switch_or_a_function(cls, value: object, info: ValidationInfo) -> object:
        if isinstance(value, bool):
            return value
        try:
            return locate_function(str(value), info)
        except ValueError:
            wanted = 'true or false, without quotes, or a Python file and a function in it, as in "mine.py:find_names"'
            raise ValueError(f"'{value}' must be {wanted}.") from None

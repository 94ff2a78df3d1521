"""Looking up properties in Word's XML, whose namespace depends on the version of the format."""

import re
from collections.abc import Iterator, Mapping
from typing import TypeAlias

from lxml import etree

Element: TypeAlias = etree._Element

_MOST_STYLES_IN_A_CHAIN = 9


def attribute(element: Element, name: str) -> str | None:
    return next((str(value) for key, value in element.items() if str(key).rpartition("}")[2] == name), None)


def by_attribute(parent: Element | None, tag: str, name: str) -> dict[str, Element]:
    children = () if parent is None else parent.iterchildren(f"{{*}}{tag}")
    return {attribute(child, name) or "": child for child in children}


def value_at(parent: Element | None, path: str) -> str | None:
    found = None if parent is None else parent.find(f"{{*}}{path}")
    return None if found is None else attribute(found, "val")


def as_number(written: str | None, default: int = 1) -> int:
    return int(written) if written and re.fullmatch(r"[0-9]{1,4}", written) else default


def style_chain(styles: Mapping[str, Element], name: str | None) -> Iterator[Element]:
    """Yield the named style, and then those that it is based on."""
    for _ in range(_MOST_STYLES_IN_A_CHAIN):
        if name not in styles:
            return
        yield (style := styles[str(name)])
        name = value_at(style, "basedOn")

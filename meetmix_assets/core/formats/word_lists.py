"""The numbers and bullets that Word shows before list items. The file holds only the rules that give them."""

import re
from typing import TypeAlias

from lxml import etree

Element: TypeAlias = etree._Element

_LEVELS = 9
_ROMAN = {100: "c", 90: "xc", 50: "l", 40: "xl", 10: "x", 9: "ix", 5: "v", 4: "iv", 1: "i"}


class ListLabels:
    """Counts a document's list items. Give it the paragraphs in order."""

    def __init__(self, numbering: Element | None, styles: Element | None) -> None:
        self._definitions = _by_attribute(numbering, "abstractNum", "abstractNumId")
        self._lists, self._styles = _by_attribute(numbering, "num", "numId"), _by_attribute(styles, "style", "styleId")
        self._counts: dict[str, dict[int, int]] = {}
        self._begun: set[str] = set()

    def label(self, paragraph: Element) -> str:
        """Return what stands before the paragraph's text, with a space after it, or "" if it is in no list."""
        name, depth = self._list_of(paragraph)
        if name in (None, "0"):  # List 0 turns off the list that a style gives.
            return ""
        listed = self._lists.get(str(name))
        definition = _value(listed, "abstractNumId") or ""
        levels = _by_attribute(self._definitions.get(definition), "lvl", "ilvl")
        level = levels.get(str(depth))
        if level is None or _value(level, "numFmt") == "bullet":
            return "- "
        # Lists with the same definition continue each other's numbers, unless one says where it starts.
        counts = self._counts.setdefault(definition, {})
        restart = _value(_by_attribute(listed, "lvlOverride", "ilvl").get(str(depth)), "startOverride")
        if restart and f"{name}/{depth}" not in self._begun:
            counts[depth] = _number(restart) - 1
        self._begun.add(f"{name}/{depth}")
        counts[depth] = counts.get(depth, _number(_value(level, "start")) - 1) + 1
        for deeper in range(depth + 1, _LEVELS):
            counts.pop(deeper, None)

        def spelt(place: re.Match[str]) -> str:
            at = int(place[1]) - 1
            outer = levels.get(str(at))
            return _spell(counts.get(at, _number(_value(outer, "start"))), _value(outer, "numFmt"))

        text = re.sub(r"%(\d)", spelt, _value(level, "lvlText") or "").strip()
        return f"{text} " if text else ""

    def _list_of(self, paragraph: Element) -> tuple[str | None, int]:
        """Return the paragraph's list and its depth there, which come from the paragraph or else from its styles."""
        holders, style = [paragraph], _value(paragraph, "pPr/{*}pStyle")
        while style in self._styles and len(holders) <= _LEVELS:
            holders.append(self._styles[str(style)])
            style = _value(holders[-1], "basedOn")
        name, depth = (
            next(filter(None, (_value(h, f"pPr/{{*}}numPr/{{*}}{tag}") for h in holders)), None)
            for tag in ("numId", "ilvl")
        )
        return name, _number(depth, 0)


def _attribute(element: Element, name: str) -> str | None:
    return next((str(value) for key, value in element.items() if str(key).rpartition("}")[2] == name), None)


def _by_attribute(parent: Element | None, tag: str, name: str) -> dict[str, Element]:
    return (
        {} if parent is None else {_attribute(child, name) or "": child for child in parent.iterchildren(f"{{*}}{tag}")}
    )


def _value(parent: Element | None, path: str) -> str | None:
    found = None if parent is None else parent.find(f"{{*}}{path}")
    return None if found is None else _attribute(found, "val")


def _number(written: str | None, default: int = 1) -> int:
    return int(written) if written and re.fullmatch(r"[0-9]{1,4}", written) else default


def _spell(count: int, style: str | None) -> str:
    if style in ("lowerLetter", "upperLetter"):
        text = chr(ord("a") + (count - 1) % 26) * ((count - 1) // 26 + 1)
    elif style in ("lowerRoman", "upperRoman"):
        text = ""
        for value, letters in _ROMAN.items():
            times, count = divmod(count, value)
            text += letters * times
    else:
        return f"{count:02}" if style == "decimalZero" else str(count)
    return text.upper() if style.startswith("upper") else text

"""The numbers and bullets that Word shows before list items. The file holds only the rules that give them."""

import re

from meetmix_assets.core.formats.word_xml import Element, as_number, by_attribute, style_chain, value_at

_LEVELS = 9
_ROMAN = {100: "c", 90: "xc", 50: "l", 40: "xl", 10: "x", 9: "ix", 5: "v", 4: "iv", 1: "i"}


class ListLabels:
    """Counts a document's list items. Give it the paragraphs in order."""

    def __init__(self, numbering: Element | None, styles: Element | None) -> None:
        self._definitions = by_attribute(numbering, "abstractNum", "abstractNumId")
        self._lists, self._styles = by_attribute(numbering, "num", "numId"), by_attribute(styles, "style", "styleId")
        self._counts: dict[str, dict[int, int]] = {}
        self._begun: set[str] = set()

    def label(self, paragraph: Element) -> str:
        """Return what stands before the paragraph's text, with a space after it, or "" if it is in no list."""
        name, depth = self._list_of(paragraph)
        if name in (None, "0"):  # List 0 turns off the list that a style gives.
            return ""
        listed = self._lists.get(str(name))
        definition = value_at(listed, "abstractNumId") or ""
        levels = by_attribute(self._definitions.get(definition), "lvl", "ilvl")
        level = levels.get(str(depth))
        if level is None or value_at(level, "numFmt") == "bullet":
            return "- "
        # Lists with the same definition continue each other's numbers, unless one says where it starts.
        counts = self._counts.setdefault(definition, {})
        restart = value_at(by_attribute(listed, "lvlOverride", "ilvl").get(str(depth)), "startOverride")
        if restart and f"{name}/{depth}" not in self._begun:
            counts[depth] = as_number(restart) - 1
        self._begun.add(f"{name}/{depth}")
        counts[depth] = counts.get(depth, as_number(value_at(level, "start")) - 1) + 1
        for deeper in range(depth + 1, _LEVELS):
            counts.pop(deeper, None)

        def spelt(place: re.Match[str]) -> str:
            at = int(place[1]) - 1
            outer = levels.get(str(at))
            return _spell(counts.get(at, as_number(value_at(outer, "start"))), value_at(outer, "numFmt"))

        text = re.sub(r"%(\d)", spelt, value_at(level, "lvlText") or "").strip()
        return f"{text} " if text else ""

    def _list_of(self, paragraph: Element) -> tuple[str | None, int]:
        """Return the paragraph's list and its depth there, which come from the paragraph or else from its styles."""
        holders = [paragraph, *style_chain(self._styles, value_at(paragraph, "pPr/{*}pStyle"))]
        name, depth = (
            next(filter(None, (value_at(h, f"pPr/{{*}}numPr/{{*}}{tag}") for h in holders)), None)
            for tag in ("numId", "ilvl")
        )
        return name, as_number(depth, 0)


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

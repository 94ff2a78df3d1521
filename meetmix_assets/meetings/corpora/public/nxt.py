"""What AMI and ICSI share: the NITE XML Toolkit's word files, dialogue acts and abstractive summaries."""

import re
from collections.abc import Iterator
from typing import TypeAlias

from lxml import etree

from meetmix_assets.core.errors import MeetMixError

Element: TypeAlias = etree._Element

_NITE = "{http://nite.sourceforge.net/}"
_LINKED_ID = re.compile(r"id\(([^)]+)\)")
_NOT_APPLICABLE = re.compile(r"\*?NA\*?\.?")


def parse_xml(name: str, data: bytes) -> Element:
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True)
    try:
        return etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        raise MeetMixError(f"{name} is not well-formed XML ({error}).") from error


class NxtFiles:
    """A corpus's XML files by their names, which start with the meeting's id."""

    def __init__(self, members: list[tuple[re.Match[str], bytes]]) -> None:
        self._data = {match[0].rpartition("/")[2]: data for match, data in members}

    def names(self, prefix: str, suffix: str) -> list[str]:
        return [name for name in self._data if name.startswith(prefix) and name.endswith(suffix)]

    def require(self, name: str) -> None:
        if name not in self._data:
            raise MeetMixError(f"{name} is missing.")

    def root(self, name: str) -> Element:
        self.require(name)
        return parse_xml(name, self._data[name])

    def dialogue_acts(self, meeting: str, suffix: str) -> Iterator[tuple[str, Element, list[Element]]]:
        """Each act with its speaker's agent letter and the `<w>` elements that it spans."""
        names = self.names(f"{meeting}.", suffix)
        if not names:
            raise MeetMixError(f"the dialogue acts of {meeting} are missing.")
        for name in names:
            agent = name.split(".")[1]
            elements = list(self.root(f"{meeting}.{agent}.words.xml"))
            # Ids are not consecutive in ICSI, so a range goes by position.
            positions = {element.get(f"{_NITE}id"): position for position, element in enumerate(elements)}
            for act in self.root(name):
                spanned: list[Element] = []
                for link in act.iterfind(f"{_NITE}child"):
                    ends = _LINKED_ID.findall(link.get("href", ""))
                    if not ends or not positions.keys() >= set(ends):
                        raise MeetMixError(f"{name} points to words that do not exist: {link.get('href')}.")
                    spanned += elements[positions[ends[0]] : positions[ends[-1]] + 1]
                if words := [element for element in spanned if element.tag == "w"]:
                    yield agent, act, words

    def headed_summary(self, meeting: str) -> str:
        sections = []
        for section in self.root(f"{meeting}.abssumm.xml"):
            sentences = (" ".join("".join(map(str, s.itertext())).split()) for s in section.iterfind("sentence"))
            if text := " ".join(s for s in sentences if s and not _NOT_APPLICABLE.fullmatch(s)):
                sections.append(f"{str(section.tag).capitalize()}:\n{text}")
        if not sections:
            raise MeetMixError(f"{meeting}.abssumm.xml holds no summary.")
        return "\n\n".join(sections)

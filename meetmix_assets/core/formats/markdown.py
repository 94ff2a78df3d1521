"""What a Markdown file holds besides its text."""

import re

_FRONT_MATTER = re.compile(r"\A\s*(---|\+\+\+)\n[\w \"'-]+ ?[:=].*?\n(?:\1|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->", re.DOTALL)
_IMAGE = re.compile(
    r" ?(?:!\[[^\]\n]{0,500}\](?:\([^)\n]*\)|\[([^\]\n]{0,200})\])|!\[\[[^\]\n]{0,500}\]\]|<img\b[^<>]*>)"
)
_STRUCK = r"(?:(?<!~)~~(?![\s~])[^~\n]+(?<!\s)~~(?!~)|<(?:del|strike)>[^<\n]*</(?:del|strike)>|<s>[^<\n]*</s>)"
_STRUCK_OUT = re.compile(rf"(?<= ){_STRUCK} |{_STRUCK}")
_DEFINITION = re.compile(r"^\[([^\]\n]{1,200})\]: *<?(\S*).*$", re.MULTILINE)


def markdown_text(text: str) -> str:
    """Leave out the front matter, comments, images and struck-out text. The rest stays exactly as it is written."""
    images = {name.casefold() for name in _IMAGE.findall(text)}

    def unless_of_an_image(definition: re.Match[str]) -> str:
        return "" if definition[1].casefold() in images or definition[2].startswith("data:") else definition[0]

    body = _FRONT_MATTER.sub("", text, count=1)
    body = _STRUCK_OUT.sub("", body)
    return _IMAGE.sub("", _COMMENT.sub("", _DEFINITION.sub(unless_of_an_image, body)))

"""Reading the report's page as the sentences that it was made from."""

import html
import re


def sentences_of(page):
    """Returns the page's markup, with keys in place of short names and backticks around code."""
    text = re.sub(r'<span class="name" title="(.*?)">.*?</span>', r"\1", page.read_text().replace("<wbr>", ""))
    return html.unescape(re.sub("</?code>", "`", text))

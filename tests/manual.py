"""The manual's examples, so that tests run the very text that users copy."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def page_text(page):
    return (DOCS / f"{page}.md").read_text(encoding="utf-8")


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page_text(page), re.DOTALL | re.MULTILINE)

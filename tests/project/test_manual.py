"""The manual's links lead somewhere, and the README lists every page."""

import re
import unittest

from command import SOURCE

PAGES = [SOURCE / "README.md", SOURCE / "CHANGELOG.md", *sorted((SOURCE / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Manual(unittest.TestCase):
    def test_links(self):
        broken = []
        for page in PAGES:
            for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
                target = page.parent / file if file else page
                if not target.exists() or (anchor and anchor not in anchors(target)):
                    broken.append(f"{page.name}: {file}#{anchor}")
        self.assertEqual(broken, [])

    def test_the_readme_lists_every_page(self):
        listed = set(re.findall(r"\(docs/([\w-]+\.md)\)", PAGES[0].read_text()))
        self.assertEqual(listed, {page.name for page in PAGES[2:]})

"""What a report says."""

import html
import re


def words_in(page):
    return " ".join(html.unescape(re.sub("<[^>]*>", "", page[page.index("<main>") : page.index("</main>")])).split())

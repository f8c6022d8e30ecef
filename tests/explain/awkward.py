"""Names and texts that must stay text."""

from tests.trees import orchard

NAMES = [
    "</script><script>window.ran = 1</script>",
    "<img src=x onerror='window.ran = 1'>",
    "constructor",
    "=1+1",
    "a \"b\" 'c' \\ datum.x",
    "__proto__",
    "<!--<script>",
    "{{ 7 * 7 }} &amp; ${x}",
    "تفاح 林檎 🍎",
]
TEXTS = {f"{word} {name}": name for name in orchard().classes for word in ["ripe", "small", "fresh", "wild"]}
TEXTS[WRONG_TEXT := f"Fuji Fuji Fuji Fuji {NAMES[1]}"] = "Parkinsonia"
FILE = "=<i onclick='x'>\".png"

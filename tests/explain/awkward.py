"""Names that must stay text."""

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
FILE = "=<i onclick='x'>\".png"

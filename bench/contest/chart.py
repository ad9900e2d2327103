"""The results as bar charts in one SVG. It has its own background, so it reads the same on any page."""

from collections.abc import Iterator
from html import escape

from .rows import Result

COLUMNS, PANEL, LABEL, BAR, LINE, MARGIN = 2, 470, 185, 205, 20, 20
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.title { font-weight: 600; font-size: 14px }
.page { fill: #ffffff } .rune { fill: #0969da } .rival { fill: #bc4c00 } .floor { fill: #818b98 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .page { fill: #0d1117 } .rune { fill: #4493f8 } .rival { fill: #f0883e }
}
"""


def panel(result: Result, kinds: dict[str, str]) -> Iterator[str]:
    """Bars start at zero, on a linear scale of the panel's own."""
    yield f'<text class="title" y="14">{escape(result.row.title)}</text>'
    longest = max((figure for figure in result.figures.values() if figure), default=1)
    for line, (name, figure) in enumerate(result.figures.items(), 1):
        y, width = line * LINE + 6, max(1, BAR * figure / longest) if figure else 0
        yield f'<text x="{LABEL - 8}" y="{y + 11}" text-anchor="end">{escape(name)}</text>'
        yield f'<rect class="{kinds.get(name, "floor")}" x="{LABEL}" y="{y}" width="{width:.1f}" height="14"/>'
        shown = "failed" if figure is None else result.row.unit.show(figure)
        yield f'<text x="{LABEL + width + 6:.1f}" y="{y + 11}">{shown}</text>'


def svg(results: list[Result], kinds: dict[str, str]) -> str:
    """`kinds` gives each agent's class in the style sheet."""
    charted = [result for result in results if result.row.charted]
    parts, y = [], MARGIN
    for start in range(0, len(charted), COLUMNS):
        beside = charted[start:start + COLUMNS]
        for column, result in enumerate(beside):
            parts += [f'<g transform="translate({MARGIN + column * PANEL} {y})">', *panel(result, kinds), "</g>"]
        y += LINE * (1 + max(len(result.figures) for result in beside)) + MARGIN
    width = COLUMNS * PANEL + MARGIN
    head = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{y}" viewBox="0 0 {width} {y}" role="img">',
        "<title>What each agent costs beside the model. Shorter is better.</title>",
        f"<style>{STYLE}</style>",
        '<rect class="page" width="100%" height="100%" rx="6"/>',
    ]
    return "\n".join([*head, *parts, "</svg>\n"])

"""What the report's pages share: their style, tables and clips."""

import base64
from collections.abc import Iterable
from html import escape

HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Playsmith report</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2937; max-width: 72rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: anywhere; }
h2 { margin-top: 2rem; } summary { cursor: pointer; font-weight: 600; margin: 1rem 0; }
article { border-left: 5px solid #b45309; background: #f9fafb; padding: .5rem 1rem;
          margin: .75rem 0; max-width: 50rem; }
article h3, article p { margin: .25rem 0; }
.learned, .still-rising { border-color: #047857; } .unfinished { border-color: #6b7280; }
.collapsed, .stopped { border-color: #b91c1c; }
table { border-collapse: collapse; margin: 1rem 0; }
th, td { text-align: left; padding: .25rem 1.5rem .25rem 0; border-bottom: 1px solid #e5e7eb;
         vertical-align: top; }
section { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(18rem, 100%), 1fr));
          gap: 1.25rem; }
figure { margin: 0; } figcaption { font-weight: 600; font-size: 13px; } img { max-width: 100%; }
svg text { font-size: 11px; fill: #4b5563; } .grid { stroke: #e5e7eb; }
.line { fill: none; stroke-width: 2; stroke-linecap: round; stroke-linejoin: round; }
.key { display: inline-block; margin-right: .5rem; }
.legend, .note { font-size: 13px; margin: 0; } .note { color: #4b5563; }
@media (max-width: 45rem) {
  tr:first-child { display: none; }
  table, tbody, tr, td { display: block; border: 0; padding: 0; }
  tr { padding: .4rem 0; border-bottom: 1px solid #e5e7eb; }
  td:first-child { font-weight: 600; } td:empty { display: none; }
  td + td::before { content: attr(data-label) ": "; color: #4b5563; }
}
</style><h1>Playsmith report</h1>"""


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    """A table, from a header of text and cells of HTML. A phone shows each cell by its label."""
    labels = list(map(escape, header))
    lines = (
        "".join(f'<td data-label="{x}">{cell}</td>' for x, cell in zip(labels, row, strict=True))
        for row in rows
    )
    body = "".join(f"<tr>{line}" for line in lines)
    return body and f"<table><tr>{''.join(f'<th>{x}' for x in labels)}{body}</table>"


def clip_figure(key: str, clip: bytes) -> str:
    source = f"data:image/gif;base64,{base64.b64encode(clip).decode()}"
    return f'<figure><figcaption>{key}</figcaption><img alt="It plays" src="{source}"></figure>'

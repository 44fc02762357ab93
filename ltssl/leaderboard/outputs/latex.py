"""LaTeX tables to paste or \\input. They need booktabs; with graphicx, wide ones shrink to fit."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from ltssl.leaderboard.names import data_name
from ltssl.leaderboard.outputs.grid import Grid, Line, Text, printable
from ltssl.leaderboard.table import Column, Table

WIDTH = 135
LINES_PER_PAGE = 48
PLACE_BOX = (
    r"\ifdefined\resizebox\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi"
    r"\makebox[\linewidth]{\usebox0}"
)

_SYMBOLS = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    # In braces: after \\ these would start an argument, and the others would form ligatures.
    **{char: f"{{{char}}}" for char in "[]*"},
    **{char: f"{char}{{}}" for char in "!?"},
    **{char: f"$\\{unicodedata.name(char).split()[-1].lower()}$" for char in "αβγδεζηθικμνξπρστυφχψω"},
    "λ": r"$\lambda$",  # Unicode spells it "lamda"
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "²": r"\textsuperscript{2}",
    "±": r"$\pm$",
    "†": r"$\dagger$",
    "‡": r"$\ddagger$",
    "§": r"\S{}",
    "¶": r"\P{}",
    "–": "--",
    "ß": r"\ss{}",
    "ø": r"\o{}",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0308\u030a\u030c\u0327", "`'^~=\"rvc", strict=True))


def escape(text: str) -> str:
    """Write `text` as ASCII LaTeX. A character that pdflatex's fonts lack is shown as its code point."""
    pieces = printable(unicodedata.normalize("NFC", text)).split("--")
    return "-{}-{}".join("".join(map(_character, piece)) for piece in pieces)


def _character(char: str) -> str:
    if char in _SYMBOLS or char.isascii():
        return _SYMBOLS.get(char, char)
    letter, *marks = list(unicodedata.normalize("NFD", char))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return " " if char.isspace() else f"(U+{ord(char):04X})"


def render(tables: Sequence[Table]) -> str:
    floats: list[str] = []
    uses: Counter[str] = Counter()
    for table in tables:
        data = dict.fromkeys(data_name(column.data) for column in table.columns)
        label = re.sub(r"[^a-z0-9]+", "-", (table.name or " ".join([table.metric, *data])).lower()).strip("-")
        uses[label] += 1
        floats += _floats(table, f"tab:{label}" + (f"-{uses[label]}" if uses[label] > 1 else ""))
    return (
        "% Needs \\usepackage{booktabs}. With graphicx, wide tables shrink to fit.\n"
        + "\n\n".join(floats)
        + "\n"
    )


def _floats(table: Table, label: str) -> list[str]:
    """Make one float, or several where the table is taller than a page."""
    pages: list[list[str]] = [[]]
    grid, height = Grid(table), 0
    for columns, lines in grid.blocks(WIDTH):
        for start in range(0, len(lines), LINES_PER_PAGE):
            part = lines[start : start + LINES_PER_PAGE]
            if pages[-1] and height + len(part) > LINES_PER_PAGE:
                pages.append([])
                height = 0
            pages[-1].append(_tabular(grid, columns, part))
            height += len(part) + 4
    caption = escape(f"{table.title}. {table.setting}".strip())
    notes = escape(" ".join(filter(None, [table.answer, *table.notes, table.legend])))
    return [
        "\n".join(
            [
                r"\begin{table}[htbp]",
                r"\centering",
                rf"\caption{{{caption}}}\label{{{label}}}"
                if page is pages[0]
                else r"\tablename~\thetable, continued.\par",
                r"\smallskip\scriptsize\setlength{\tabcolsep}{2.5pt}",
                "\n\\par\\medskip\n".join(page),
                rf"\par\smallskip\parbox{{\linewidth}}{{\raggedright {notes}}}",
                r"\end{table}",
            ]
        )
        for page in pages
    ]


def _tabular(grid: Grid, columns: list[Column], lines: list[Line]) -> str:
    left, titles = len(grid.headings), [grid.subheadings(column) for column in columns]
    out = [rf"\sbox0{{\begin{{tabular}}{{{'l' * left}{'r' * sum(map(len, titles))}}}", r"\toprule"]
    if any(column.title for column in columns):
        spans, rules, start = [], [], left + 1
        for column, own in zip(columns, titles, strict=True):
            spans.append(rf"\multicolumn{{{len(own)}}}{{c}}{{{escape(column.title)}}}")
            rules.append(rf"\cmidrule(lr){{{start}-{start + len(own) - 1}}}")
            start += len(own)
        out += [_row([*[""] * left, *spans]), " ".join(rules)]
    out.append(_row([escape(title) for own in (grid.headings, *titles) for title in own]))
    method = None
    for line in lines:
        if method is None or (line.row.method != method and not grid.ranked):
            out.append(r"\midrule")
            method = line.row.method
        cells = [*map(escape, line.labels), *map(_number, line.texts)]
        if line.row.kind == "published":
            cells = [rf"\textit{{{cell}}}" for cell in cells]
        if line.intervals:
            cells = [rf"{{\tiny {cell}}}" if cell else "" for cell in cells]
        if line.intervals or line.row.kind in ("improvement", "published"):
            cells[0] = rf"\quad {cells[0]}"
        out.append(_row(cells))
    return "\n".join([*out, r"\bottomrule", r"\end{tabular}}%", PLACE_BOX])


def _number(text: Text) -> str:
    value = text.value.replace("-", "$-$").replace("–", "--")
    value = rf"\textbf{{{value}}}" if text.best else value
    return value + (rf"{{\tiny$\pm${text.sd}}}" if text.sd else "")


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"

"""LaTeX tables to paste or \\input. They need booktabs; with graphicx, wide ones shrink to fit."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from ltssl.leaderboard.names import data_name
from ltssl.leaderboard.outputs import grid
from ltssl.leaderboard.table import Column, Table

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
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    "ß": r"\ss{}",
    "ø": r"\o{}",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0308\u030a\u030c\u0327", "`'^~=\"rvc", strict=True))


def escape(text: str) -> str:
    """Write `text` as ASCII LaTeX. A character that pdflatex's fonts lack is shown as its code point."""
    pieces = grid.printable(unicodedata.normalize("NFC", text)).split("--")
    return "-{}-{}".join("".join(map(_character, piece)) for piece in pieces)


def _character(char: str) -> str:
    if char in _SYMBOLS or char.isascii():
        return _SYMBOLS.get(char, char)
    letter, *marks = list(unicodedata.normalize("NFD", char))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return " " if char.isspace() else f"(U+{ord(char):04X})"


_STYLE = grid.Style(
    escape,
    number=lambda text: text.replace("-", "$-$").replace("–", "--"),
    best=r"\textbf{%s}",
    spread=r"{\tiny$\pm$%s}",
    interval=r"{\tiny %s}",
    published=r"\textit{%s}",
    indent=r"\quad ",
)


def render(tables: Sequence[Table]) -> str:
    floats: list[str] = []
    uses: Counter[str] = Counter()
    for table in tables:
        data = dict.fromkeys(data_name(column.data) for column in table.columns)
        label = re.sub(
            r"[^a-z0-9]+", "-", " ".join([table.name, *([] if table.ranked else data)]).lower()
        ).strip("-")
        uses[label] += 1
        floats += _floats(table, f"tab:{label}" + (f"-{uses[label]}" if uses[label] > 1 else ""))
    return (
        "% Needs \\usepackage{booktabs}. With graphicx, wide tables shrink to fit.\n"
        + "\n\n".join(floats)
        + "\n"
    )


def _floats(table: Table, label: str) -> Iterator[str]:
    """Make one float, or several where the table is taller than a page."""
    tabulars, tallest = [], 0
    for columns in grid.blocks(table):
        lines = list(grid.lines(table, columns, _STYLE))
        tallest = max(tallest, len(lines))
        for start in range(0, len(lines), LINES_PER_PAGE):
            tabulars.append(_tabular(table, columns, lines[start : start + LINES_PER_PAGE]))
    caption = rf"\caption{{{escape(f'{table.title}. {table.setting}'.strip())}}}\label{{{label}}}"
    notes = escape(" ".join([table.answer, *table.footnotes]).strip())
    per_page = max(1, LINES_PER_PAGE // (tallest + 4))
    for start in range(0, max(len(tabulars), 1), per_page):
        yield "\n".join(
            [
                r"\begin{table}[htbp]",
                r"\centering",
                r"\tablename~\thetable, continued.\par" if start else caption,
                r"\smallskip\scriptsize\setlength{\tabcolsep}{2.5pt}",
                "\n\\par\\medskip\n".join(tabulars[start : start + per_page]),
                rf"\par\smallskip\parbox{{\linewidth}}{{\raggedright {notes}}}",
                r"\end{table}",
            ]
        )


def _tabular(table: Table, columns: list[Column], lines: list[grid.Line]) -> str:
    headings, titles = grid.headings(table), [grid.subheadings(table, column) for column in columns]
    out = [rf"\sbox0{{\begin{{tabular}}{{{'l' * len(headings)}{'r' * sum(map(len, titles))}}}", r"\toprule"]
    if any(column.title for column in columns):
        spans, rules, start = [], [], len(headings) + 1
        for column, own in zip(columns, titles, strict=True):
            spans.append(rf"\multicolumn{{{len(own)}}}{{c}}{{{escape(column.title)}}}")
            rules.append(rf"\cmidrule(lr){{{start}-{start + len(own) - 1}}}")
            start += len(own)
        out += [_row([*[""] * len(headings), *spans]), " ".join(rules)]
    out.append(_row([escape(title) for own in (headings, *titles) for title in own]))
    for _, alike in groupby(lines, lambda line: table.ranked or line[0].method):
        out += [r"\midrule", *(_row(cells) for _, cells in alike)]
    return "\n".join([*out, r"\bottomrule", r"\end{tabular}}%", PLACE_BOX])


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"

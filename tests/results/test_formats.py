import csv
import io
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt
from results.made_up import HOSTILE, S2LA, paper_record, record, tables

from ltssl.leaderboard.outputs import render

ONE_LINE = [name.replace("\n", " ") for name in HOSTILE]


@pytest.fixture(scope="module")
def hostile():
    """Odd names as methods, and in the data set, backbone and config values."""
    odd = {"data.type": HOSTILE[0], "backbone.type": HOSTILE[3]}
    names = [(name, odd) for name in HOSTILE] + [
        ("simclr", odd | {"method.note": name}) for name in HOSTILE[:2]
    ]
    runs = [
        record(name, seed=seed, avg=18 + 9 * place + (seed - 0.5) / 10, config=config)
        for place, (name, config) in enumerate(names)
        for seed in (0, 1)
    ]
    return tables(runs)


def test_markdown_parses_back_to_the_names(hostile):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(render(hostile, "md"))
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} == {
        "text",
        "strong_open",
        "strong_close",
    }
    texts = ["".join(child.content for child in children) for children in inline]
    assert {*ONE_LINE, f"SimCLR (note={HOSTILE[0]})"} <= set(texts)
    assert texts[0].endswith(HOSTILE[0]) and HOSTILE[3] in texts[1]


def test_csv_has_no_formula_and_keeps_numbers(hostile):
    lines = list(csv.DictReader(io.StringIO(render(hostile, "csv"))))
    assert {line["method"] for line in lines} == {"simclr", "'=1+1", *ONE_LINE} - {"=1+1"}
    assert not any(cell.startswith(("=", "+", "@")) for line in lines for cell in line.values())
    runs = [record(seed=seed) for seed in (0, 1)] + [record(plugins=S2LA, seed=s, avg=47 + s) for s in (0, 1)]
    *_, gain = csv.DictReader(io.StringIO(render(tables(runs), "csv")))
    assert (gain["name"], gain["kind"], gain["avg"]) == ("SimCLR + S²LA", "improvement", "-2.5")
    assert float(gain["avg_ci_high"]) == pytest.approx(-2.5 + 12.706 / 2, abs=1e-3)


def test_csv_tells_published_from_measured():
    text = render(tables([paper_record()], reported=True)[:1], "csv")
    assert [(line["source"], line["avg"]) for line in csv.DictReader(io.StringIO(text))] == [
        ("measured", "50.0"),
        ("published", "50.72"),
    ]


def compiled(folder, text, packages):
    (folder / "tables.tex").write_text(text, encoding="ascii")
    (folder / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}\input{{tables}}\end{{document}}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    shown = subprocess.run(
        ["pdftotext", "-raw", "paper.pdf", "-"], cwd=folder, capture_output=True, check=True
    )
    return done.stdout, "".join(shown.stdout.decode().split())


needs_latex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext"
)


@needs_latex
def test_latex_compiles_with_booktabs_alone_and_prints_the_names(hostile, tmp_path):
    text = render(hostile, "latex")
    _, shown = compiled(tmp_path, text, "booktabs")
    assert r"\textbf{90.00}" in text and r"a\_b \& \textless{}i\textgreater{}" in text
    for piece in ("b&<i>", "=1+1", r"\input{nothing}50%#1", '[1]--"q"line', "*z*", "(U+4E2D)"):
        assert piece in shown


@needs_latex
def test_wide_and_tall_tables_fit_the_page(tmp_path):
    runs = [
        paper_record(plugins=plugins, seed=seed, ratio=ratio, avg=50 + seed)
        for plugins in [{}, *({"s2la": {"tau": tau}} for tau in range(20))]
        for seed in range(2)
        for ratio in (100, 10)
    ]
    log, shown = compiled(tmp_path, render(tables(runs, reported=True), "latex"), "booktabs,graphicx")
    assert "Overfull" not in log and "too large" not in log
    assert shown.count("(tau=19)") == 2 and "60.34" in shown

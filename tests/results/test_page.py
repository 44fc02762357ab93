"""The HTML page, in a real browser."""

import pytest
from results.made_up import HOSTILE, S2LA, command, entered, paper_record, record, save
from selenium.webdriver.support.select import Select

from ltssl.leaderboard.benchmarks import read_benchmark

CSS = "css selector"
MODULE = {"method.focal": {"import": "mine.py"}}


@pytest.fixture(scope="module")
def opened(tmp_path_factory, browser):
    folder = tmp_path_factory.mktemp("page")
    runs = [
        paper_record(method, plugins, seed, avg + seed)
        for method, plugins, avg in (("simclr", {}, 50), ("simclr", S2LA, 58), ("supervised", {}, 70))
        for seed in (0, 1)
    ]
    runs += [paper_record("focal", ratio=10)]
    save(runs + [record(name, config={"data.type": HOSTILE[5]}) for name in HOSTILE], folder)
    for place, column in enumerate(read_benchmark("adapt-v1").tasks):
        for method, right in (("simclr", 0.4), ("bcl", 0.6)):
            entered(folder, "adapt-v1", column, method, right + place / 50)
    entered(folder, "adapt-v1", "plankton", "focal", 0.9, edits={"environment.components": MODULE})
    command("leaderboard", folder, "--reported", "--out", folder / "page.html")
    return browser, (folder / "page.html").as_uri()


@pytest.fixture
def page(opened):
    browser, address = opened
    browser.get("about:blank")
    browser.get(address)
    yield browser
    assert browser.get_log("browser") == []  # no script error, and no attempt to load anything


def shown(page, selector):
    script = "return [...document.querySelectorAll(arguments[0])].filter(e => e.getClientRects().length)"
    return page.execute_script(script + ".map(e => e.textContent.trim())", selector)


def names(page, within="#adapt-v1"):
    return [name.removesuffix(" paper") for name in shown(page, f"{within} tr:not(.detail) > th[scope=row]")]


def search(page, words):
    page.find_element(CSS, "nav a[href='#runs']").click()
    Select(page.find_element(CSS, "#runs [name=metric]")).select_by_value("linear")
    page.find_element(CSS, "#runs [name=words]").send_keys(words)


def test_it_opens_on_the_first_benchmark_and_sorts(page):
    assert shown(page, "h2") == ["Methods, from a pretrained model"]
    assert names(page) == ["BCL", "SimCLR", "Focal"] and shown(page, "td.text") == ["1", "2", ""]
    mean = page.find_element(CSS, "th[data-stat=class_mean] button")
    mean.click()
    mean.click()
    assert names(page) == ["SimCLR", "BCL", "Focal"]  # a missing value stays last
    page.find_element("xpath", "//th/button[.='Plankton']").click()
    assert names(page) == ["Focal", "BCL", "SimCLR"]


def test_a_row_unfolds_to_its_groups_intervals_and_commands(page):
    assert not shown(page, "code")
    page.find_element(CSS, "tbody[data-name=Focal] .unfold").click()
    assert shown(page, "dt") == ["Class mean", "Many", "Medium", "Few"]
    assert all(text.startswith("90.0") and " to " in text for text in shown(page, "dd"))
    (line,) = shown(page, "code")
    assert line.startswith("ltssl train ") and line.endswith("--custom-imports mine.py")


def test_the_chart_joins_the_ratios_of_one_data_set(page):
    assert [text for text in shown(page, "svg text") if "ratio" in text][:3] == [
        "ratio 100",
        "ratio 50",
        "ratio 10",
    ]
    bcl, simclr, _ = page.find_elements(CSS, "#adapt-v1 .mark")
    heights = [
        [float(dot.get_attribute("cy")) for dot in it.find_elements(CSS, "circle")] for it in (bcl, simclr)
    ]
    assert (heights[1][0] - heights[0][0]) / (heights[0][0] - heights[0][1]) == pytest.approx(20 / 2)
    assert len(bcl.find_elements(CSS, "polyline")) == 2


def test_gains_move_with_their_row_in_the_other_runs(page):
    search(page, "1,000 epochs")
    assert shown(page, "h2") == ["Other runs"] and len(shown(page, "summary")) == 1
    page.find_element(CSS, "#runs details:not([hidden]) th[data-stat=avg] button").click()
    assert names(page, "#runs")[:4] == [
        "Supervised †",
        "SimCLR + S²LA",
        "Improv.",
        "SimCLR + S²LA, published",
    ]
    page.find_element(CSS, "#runs [name=words]").send_keys("nothing")
    assert shown(page, ".empty") and not shown(page, "summary")


def test_odd_names_stay_text(page):
    search(page, "onerror")
    assert sorted(names(page, "#runs")) == sorted(HOSTILE) and set(HOSTILE) == set(shown(page, ".keys li"))
    assert page.title == "ltssl leaderboard" and not page.find_elements(CSS, "img, i")


def test_a_phone_shows_the_scores_on_its_first_screen_and_in_the_dark(page):
    screen = dict(width=390, height=660, deviceScaleFactor=1, mobile=True)
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    page.execute_cdp_cmd(
        "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": "dark"}]}
    )
    try:
        rarest = page.find_element(CSS, "tbody[data-name=SimCLR] td:nth-child(4)").rect
        assert rarest["x"] + rarest["width"] <= 390 and rarest["y"] + rarest["height"] <= 660
        assert page.execute_script("return document.documentElement.scrollWidth") == 390
        assert page.execute_script("return getComputedStyle(document.body).color") == "rgb(255, 255, 255)"
    finally:
        page.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
        page.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": []})

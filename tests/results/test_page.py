"""The HTML page, in a real browser."""

import shutil

import pytest
from results.made_up import HOSTILE, S2LA, command, paper_record, record, save
from selenium import webdriver
from selenium.webdriver.support.select import Select

BROWSER, DRIVER = shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
pytestmark = pytest.mark.skipif(not (BROWSER and DRIVER), reason="needs chromium and chromedriver")
CSS = "css selector"


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    runs = [
        paper_record(method, plugins, seed, avg + seed)
        for method, plugins, avg in (
            ("simclr", {}, 50),
            ("simclr", S2LA, 58),
            ("bcl", {}, 19),
            ("supervised", {}, 70),
        )
        for seed in (0, 1)
    ]
    runs += [paper_record("focal", ratio=10)]
    runs += [record(name, config={"data.type": HOSTILE[5]}) for name in HOSTILE]
    command("leaderboard", save(runs, folder), "--reported", "--out", folder / "page.html")
    options = webdriver.ChromeOptions()
    options.binary_location = BROWSER
    for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--disable-background-networking"):
        options.add_argument(flag)
    options.add_argument("--window-size=1400,1200")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as browser:
        yield browser, (folder / "page.html").as_uri()


@pytest.fixture
def page(opened):
    browser, address = opened
    browser.get(address)
    yield browser
    assert browser.get_log("browser") == []  # no script error, and no attempt to load anything


def shown(page, selector):
    script = "return [...document.querySelectorAll(arguments[0])].filter(e => e.getClientRects().length)"
    return page.execute_script(script + ".map(e => e.textContent.trim())", selector)


def names(page, rows="tr.score"):
    return shown(page, f"section:first-of-type {rows} th")


def test_sorting_moves_followers_along_and_puts_missing_values_last(page):
    average = page.find_element(CSS, "th[data-stat=avg] button")
    average.click()
    assert names(page) == ["Supervised †", "SimCLR + S²LA", "SimCLR", "BCL", "Focal"]
    assert names(page, "tbody tr")[1:4] == ["SimCLR + S²LA", "Improv.", "SimCLR + S²LA, published"]
    average.click()
    assert names(page) == ["BCL", "SimCLR", "SimCLR + S²LA", "Supervised †", "Focal"]
    page.find_element(CSS, "thead button").click()
    assert names(page) == ["BCL", "Focal", "SimCLR", "SimCLR + S²LA", "Supervised †"]


def test_filters(page):
    assert shown(page, "tr.published") and shown(page, "tr.improvement") and shown(page, ".paper h2")
    for box in ("labelled", "published", "improvements"):
        page.find_element("id", box).click()
    assert names(page, "tbody tr") == ["SimCLR", "SimCLR + S²LA", "Focal", "BCL"]
    assert len(shown(page, "h2")) == 2
    page.find_element("id", "search").send_keys("s2la")
    assert shown(page, "tbody th") == ["SimCLR + S²LA"]
    Select(page.find_element("id", "metric")).select_by_value("knn")
    (title,) = shown(page, "h2")
    assert "kNN" in title and not shown(page, "#empty")
    Select(page.find_element("id", "data")).select_by_value("Places-LT")
    assert shown(page, "#empty") and not shown(page, "h2")


def test_charts_follow_the_table(page):
    def dots():
        circles = page.find_element(CSS, "svg").find_elements(CSS, "circle")
        return [float(circle.get_attribute("cx")) for circle in circles]

    simclr, plugged, bcl, _ = dots()
    bar = page.find_element(CSS, ".mark line")
    assert (float(bar.get_attribute("x2")) - simclr) / (simclr - bcl) == pytest.approx(0.5**0.5 / 31, 1e-4)
    assert "Bars span ± one standard deviation" in shown(page, "span.note")[0]
    assert (plugged - bcl) / (simclr - bcl) == pytest.approx((58 - 19) / (50 - 19))
    Select(page.find_element(CSS, ".stat")).select_by_value("group_std")
    assert len(set(dots())) == 1
    page.find_element("id", "search").send_keys("simclr")
    assert len(dots()) == 2


def test_it_opens_on_what_is_measured_and_numbers_what_it_shows(page):
    titles = shown(page, "h2")
    assert "Paper's settings" in titles[0] and "Table 1, measured" in titles[2] and "Published" in titles[3]
    for metric in ("linear", "knn"):
        Select(page.find_element("id", "metric")).select_by_value(metric)
        contents = [f"{number}. {title}" for number, title in enumerate(shown(page, "nav a"), 1)]
        assert shown(page, "section h2") == contents and not page.find_elements(CSS, "li[value]")
    Select(page.find_element("id", "metric")).select_by_value("linear")
    assert "ltssl sweep table1 --methods bcl --plugins s2la --ratios 50" in shown(page, "#wanted code")
    page.find_element(CSS, "summary").click()
    assert page.find_element(CSS, "details code").text.startswith("ltssl train RECORD --work-dir")


def test_odd_names_stay_text(page):
    next(one for one in Select(page.find_element("id", "data")).options if "script" in one.text).click()
    assert sorted(shown(page, "tbody th")) == sorted(HOSTILE)
    assert set(HOSTILE[:2]) <= set(shown(page, "svg text"))
    assert shown(page, "h2")[0].endswith(HOSTILE[5])
    assert page.title == "ltssl leaderboard" and not page.find_elements(CSS, "img, i")

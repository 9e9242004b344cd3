import os
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import image

import perturbkit as pk
from perturbkit.report.findings import signed
from perturbkit.report.page import grids

OFFLINE = [
    *["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"],
    *["--disable-background-networking", "--disable-component-update"],
]
WIDE, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 800}


@pytest.fixture(scope="module")
def tab():
    """One for all the tests, since a new one costs more than a test does."""
    missing = pytest.fail if os.environ.get("PERTURBKIT_NEEDS_BROWSER") else pytest.skip
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        missing("Playwright is not installed")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        missing("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=OFFLINE)
        yield browser.new_page(permissions=["clipboard-read", "clipboard-write"])


@pytest.fixture
def show(tab, tmp_path):
    """Opens a result's report. Any console message, error or further request fails the test."""
    file, faults = tmp_path / "report.html", []
    local = ("data:", "blob:", file.as_uri())
    listeners = {
        "console": lambda message: faults.append(message.text),
        "pageerror": lambda error: faults.append(error.stack),
        "request": lambda request: request.url.startswith(local) or faults.append(request.url),
    }

    def open_report(result, size=WIDE, media="screen", **options):
        result.to_html(file, **options)
        tab.set_viewport_size(size)
        tab.emulate_media(media=media)
        tab.goto(file.as_uri())
        tab.wait_for_selector("body.ready")
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield open_report
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not faults


def column(page, title, grid="effects"):
    """The cells that are drawn under this title."""
    header = page.locator(f"#{grid}-grid .tabulator-col").filter(has_text=re.compile(f"^{title}$"))
    field = header.get_attribute("tabulator-field")
    return page.locator(f"#{grid}-grid .tabulator-cell[tabulator-field={field}]").all_inner_texts()


def count(page, grid="effects"):
    return int(page.inner_text(f"#{grid}-grid [role=status]").split()[0])


def downloaded(page, within, button):
    with page.expect_download() as download:
        page.locator(within).get_by_role("button", name=button).first.click()
    return download.value.path()


def test_it_shows_the_files_numbers_and_sorts_them(show, screened):
    page, frame = show(screened), screened.to_frame()
    best = frame.nsmallest(5, "p_value")
    assert column(page, "Part")[:5] == best["name"].tolist()
    assert column(page, "Change")[:5] == best["change"].map(signed).tolist()
    assert signed(best["change_low"].iloc[0]) in page.inner_text("#detail-sentence")
    for ascending in (True, False):
        page.locator("#effects-grid").get_by_text("Change", exact=True).click()
        expected = frame["change"].sort_values(ascending=ascending).head(5)
        assert column(page, "Change")[:5] == expected.map(signed).tolist()
    page.locator("#effects-grid .tabulator-tableholder").evaluate("box => box.scrollTop = 9999")
    page.locator("#effects-grid").get_by_text("No estimate").last.wait_for()
    assert page.locator("#effects-grid .tabulator-header").is_visible()


def test_a_search_leaves_the_whole_page_consistent(show, screened):
    page, frame = show(screened), screened.to_frame()
    line = page.locator("#volcano-figure .threshold line").first
    height = line.get_attribute("y1")
    page.fill("[name=search]", "T. 011")
    assert column(page, "Part") == ["taxon_011"] * 2
    assert column(page, "Part", "parts") == ["taxon_011"]
    assert page.inner_text("#detail h3").startswith("taxon_011")
    assert page.locator("#volcano-figure .name").all_text_contents() == ["taxon_011"] * 2
    assert line.get_attribute("y1") == height

    page.fill("[name=search]", "no estimate")
    assert count(page) == (frame["status"] != "ok").sum() > 0
    page.fill("[name=search]", "nowhere")
    assert not count(page)
    assert not page.is_visible("#detail")

    page.fill("[name=search]", "011")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_selector("body.ready")
    assert count(page) == (2 if page.input_value("[name=search]") else len(frame))


def test_outcomes_and_subgroups_are_isolated_and_downloaded(show, split):
    first = {"outcome": "outcome", "subgroup": "male", "effect": "cfi_mult"}
    contrast = split.contrast(first | {"part": "taxon_001"}, first | {"part": "taxon_002"})
    page, frame = show(split, contrast=contrast), split.to_frame()
    assert column(page, "Change", "contrast") == [signed(contrast.to_frame()["change"][0])]
    compared = split.subgroup_differences().to_frame()
    assert count(page, "subgroups") == (compared["status"] == "ok").sum()
    page.fill("[name=search]", "male")
    assert set(column(page, "Subgroup")) == {"sex = male"}
    page.fill("[name=search]", "")

    page.get_by_role("combobox", name="sex").select_option("female")
    page.select_option("[name=outcome]", "grams")
    page.select_option("[name=kind]", "estimate")
    wanted = frame.query("subgroup == 'female' and outcome == 'grams' and status == 'ok'")
    saved = pd.read_csv(downloaded(page, "#effects-grid", "Download"))
    assert list(saved) == list(frame)
    assert saved["change"].tolist() == pytest.approx(wanted.sort_values("p_value")["change"], 1e-5)
    drawn = " ".join(page.locator("figure svg").all_text_contents())
    assert "Change in grams" in drawn
    assert "Change in outcome" not in drawn
    assert "= male" not in drawn


def test_every_figure_is_saved_whole_and_the_words_are_copied(show, screened):
    page = show(screened, record={"command": "perturbkit screen 'a b.csv'"})
    assert page.locator("svg").count() == page.get_by_role("button", name="Save PNG").count()
    svg = ElementTree.parse(downloaded(page, "#volcano-figure", "Save SVG")).getroot()
    best = screened.to_frame().query("effect == 'cfi_mult'").nsmallest(1, "p_value")["name"].item()
    assert {"Doubling the amount", "Change in outcome", "q ≤ 0.05", best} <= set(svg.itertext())
    with open(downloaded(page, "#volcano-figure", "Save PNG"), "rb") as file:
        pixels = image.imread(file)
    assert pixels.shape[1] == 4 * int(svg.get("width"))
    assert pixels[..., 3].min() == 1
    assert 0.9 < pixels[..., :3].mean() < 1
    for name, start in [("methods", "We analysed outcome"), ("command", "perturbkit screen 'a b")]:
        page.get_by_role("button", name=f"Copy the {name}").click()
        assert page.evaluate("navigator.clipboard.readText()").startswith(start)


def test_a_row_is_selected_by_keyboard_or_by_its_point_and_shows_its_residuals(show, screened):
    page = show(screened)
    page.fill("[name=search]", "taxon_003")
    page.locator("#effects-grid .tabulator-row", has_text="Doubling").locator("button").press(
        "Enter"
    )
    assert page.inner_text("#detail h3") == "taxon_003 · Doubling the amount"
    dots = page.locator("#detail svg").nth(1).locator("circle")
    pixels = dots.evaluate_all("dots => dots.map(d => [d.cx.baseVal.value, -d.cy.baseVal.value])")
    residuals = screened.residuals(("cfi_mult", "taxon_003"))[["l_residual", "y_residual"]]
    assert (
        residuals.corrwith(pd.DataFrame(pixels, residuals.index, list(residuals))) > 0.999
    ).all()
    page.press("#back", "Enter")
    page.wait_for_selector("[aria-current=true] button:focus")

    page.fill("[name=search]", "taxon_011")
    assert page.inner_text("#detail h3") != "taxon_011 · Doubling the amount"
    point = page.locator("#volcano-figure svg").first.locator(".shown > *")
    point.hover()
    page.locator("#volcano-figure [aria-label=tip] text").wait_for()
    point.click()
    assert page.inner_text("#detail h3") == "taxon_011 · Doubling the amount"


def test_names_stay_text_on_the_page_and_in_the_download(show, oddly_named, odd_names):
    page = show(oddly_named)
    assert "<i>$y_1$</i>" in page.inner_text("h1")
    assert "</script><b>age" in page.inner_text("#methods")
    for name in odd_names:
        page.fill("[name=search]", name)
        assert name in column(page, "Part")
    assert not page.locator("main script, .tabulator b, svg i").count()
    page.fill("[name=search]", "")
    saved = pd.read_csv(downloaded(page, "#effects-grid", "Download"))
    assert {f"'{name}" if name[0] == "=" else name for name in odd_names} <= set(saved["part"])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *[(name, {}) for name in ("split", "doses", "differences", "reallocated")],
        ("split", {"pooled": True}),
    ],
)
def test_on_a_phone_a_picture_comes_first_and_no_result_is_cut_off(name, options, request, show):
    page = show(request.getfixturevalue(name), PHONE, **options)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    picture = page.locator("svg").first.bounding_box()
    assert picture["y"] + picture["height"] <= PHONE["height"]
    cells = page.locator("#effects-grid .tabulator-row").first.locator(".tabulator-cell")
    right = cells.evaluate_all("cells => cells.map(cell => cell.getBoundingClientRect().right)")
    assert max(right) <= PHONE["width"]
    assert re.search(r"\d to [−+]?\d", " ".join(cells.all_inner_texts()))
    words = re.findall(r"\w+", page.inner_text("main"))
    assert not {"nan", "NaN", "undefined", "null"} & set(words)


def test_results_with_no_test_no_estimate_or_no_effects_still_open(
    show, study, unestimable, tmp_path
):
    y = study.metadata["outcome"]
    pk.io.write_table(
        pd.DataFrame({"<b>fold</b>": np.arange(3)}), tmp_path / "t.json", {"options": {}}
    )
    for result in (unestimable, pk.baseline(study.counts, y, "log_contrast_l1")):
        assert count(show(result)) == len(result)
    assert column(show(pk.load(tmp_path / "t.json")), "<b>fold</b>", "table") == ["0", "1", "2"]


def test_a_table_past_the_limit_keeps_its_strongest_rows_and_says_so(show, screened, monkeypatch):
    monkeypatch.setattr(grids, "MOST_ROWS", 5)
    page = show(screened)
    assert column(page, "Part") == screened.to_frame().nsmallest(5, "p_value")["name"].tolist()
    assert count(page, "parts") == 5
    assert f"the strongest 5 of {len(screened)} rows" in page.inner_text("#effects")


def test_print_keeps_the_content_and_drops_the_controls(show, single):
    page = show(single, media="print")
    assert all(page.is_visible(part) for part in ("#picture svg", "#effects-grid", "#methods"))
    assert not page.locator("button:visible", has_text=re.compile("Save|Copy|Download")).count()

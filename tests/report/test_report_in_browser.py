import os
import shutil

import numpy as np
import pytest

import perturbkit as pk


@pytest.fixture(scope="module")
def browser():
    missing = pytest.fail if os.environ.get("PERTURBKIT_NEEDS_BROWSER") else pytest.skip
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        missing("Playwright is not installed")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        missing("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a result's report. Any console message, error or further request fails the test."""
    page, file, faults = browser.new_page(), tmp_path / "report.html", []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda r: r.url.startswith(("data:", file.as_uri())) or faults.append(r.url))

    def open_report(result):
        result.to_html(file)
        page.goto(file.as_uri())
        return page

    yield open_report
    page.close()
    assert not faults


def column(page, number):
    return page.locator(f"#table td:nth-child({number})").all_inner_texts()


def plotted(page, canvas):
    return page.evaluate(
        "id => Chart.getChart(id).data.datasets.map(s => s.data.map(p => [p.x, p.y]))", canvas
    )


def test_it_sorts_and_pages(show, screened):
    page, frame = show(screened), screened.to_frame()
    assert column(page, 1)[0] == frame["name"][frame["p_value"].idxmin()]
    for ascending in (True, False):
        page.get_by_role("button", name="Samples").click()
        expected = frame["n_moving"].sort_values(ascending=ascending).astype(str).tolist()
        assert column(page, 3) == expected[:15]
    page.click("#next")
    assert column(page, 3) == expected[15:30]
    page.click("#all")
    assert column(page, 3) == expected


def test_searching_narrows_the_table_and_the_volcano(show, screened):
    page = show(screened)
    page.fill("#search", "TAXON_011")
    assert column(page, 1) == ["taxon_011"] * 2
    assert [len(points) for points in plotted(page, "volcano")[:2]] == [1, 1]
    page.fill("#search", "no such part")
    assert page.inner_text("#count") == "No row matches."


def test_a_part_is_selected_by_keyboard_and_shows_its_own_residuals(show, screened):
    page = show(screened)
    page.fill("#search", "taxon_003 cfi_mult")
    page.locator("#table th button").last.focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.inner_text("#detail-name") == "taxon_003 · cfi_mult"
    residuals = screened.residuals(("cfi_mult", "taxon_003"))[["l_residual", "y_residual"]]
    assert residuals.to_numpy() == pytest.approx(np.array(plotted(page, "adjusted")[1]), abs=0.03)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.evaluate("document.activeElement.textContent") == "taxon_003"


def test_a_point_of_the_volcano_selects_its_row(show, screened):
    page, frame = show(screened), screened.to_frame()
    name = frame["name"][frame.loc[frame["effect"] == "cke", "p_value"].idxmin()]
    assert page.inner_text("#detail-name") != f"{name} · cke"
    place = page.evaluate("Chart.getChart('volcano').getDatasetMeta(1).data[0].getCenterPoint()")
    page.click("#volcano", position=place)
    page.locator("#detail-name", has_text=f"{name} · cke").wait_for(timeout=10_000)
    assert page.inner_text("tr[aria-current=true] button") == name


def test_names_show_as_typed(show, oddly_named, odd_names):
    page = show(oddly_named)
    assert "<i>$y_1$</i>" in page.inner_text("h1")
    assert "</script><b>age" in page.inner_text("#methods")
    for name in odd_names:
        page.fill("#search", f"{name} cfi_mult")
        assert column(page, 1) == [name]
        page.click("#table td button")
        assert f"the amount of {name}, with" in page.inner_text("#detail-sentence")


def test_every_kind_of_result_fits_a_phone(show, study, screened, unestimable, single, doses):
    y = study.metadata[["outcome", "status"]]
    split = pk.screen(study.counts, y, parts=["taxon_001"], subgroups=study.metadata["sex"])
    results = [screened.simultaneous(200), unestimable, single, doses, split]
    results += [split.subgroup_differences(), pk.baseline(study.counts, y, "log_contrast_l1")]
    for result in results:
        page = show(result)
        page.set_viewport_size({"width": 340, "height": 700})
        page.wait_for_function("() => document.documentElement.scrollWidth <= 340", timeout=10_000)
        assert page.inner_text("#count").endswith(f"of {len(result)}")
        assert not {"nan", "NaN", "undefined", "null", "None"} & set(
            page.inner_text("main").split()
        )


def test_print_keeps_the_content_and_drops_the_controls(show, screened):
    page = show(screened)
    page.emulate_media(media="print")
    assert all(page.is_visible(part) for part in ("#volcano", "#table", "#adjusted", "#methods"))
    assert not page.is_visible("#search")

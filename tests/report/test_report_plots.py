import itertools

import attrs
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.quiver import Quiver
from sklearn.linear_model import Ridge

import perturbkit as pk
from perturbkit import report
from perturbkit.learn import evaluate

pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # a missing glyph, a failed layout


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def assert_nothing_is_cut_off(ax):
    ax.figure.draw_without_rendering()
    drawn, page = ax.get_tightbbox(), ax.figure.bbox.padded(2)
    assert page.contains(*drawn.min)
    assert page.contains(*drawn.max)


def row_labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def points_of(forest):
    return [x for line in forest.lines if line.get_marker() != "None" for x in line.get_xdata()]


def test_each_effect_and_outcome_has_its_own_axis_and_is_named_in_words(split):
    frame = split.to_frame().query("status == 'ok'")
    panels = {
        (ax.get_title("left"), ax.get_xlabel()): ax for ax in split.plot_forest(top=99).figure.axes
    }
    assert len(panels) == len(frame.groupby(["effect", "outcome"]))
    doubling = panels["Doubling the amount", "Change in grams, with 95% interval"]
    own = frame.query("effect == 'cfi_mult' and outcome == 'grams'")
    assert sorted(points_of(doubling)) == pytest.approx(sorted(own["change"]))
    assert "taxon_003 · sex = female" in row_labels(doubling)
    given = pyplot.subplots(1, 2)[1][0]
    assert split.plot_volcano(outcome="grams", effect="cfi_mult", ax=given) is given
    assert len(given.figure.axes) == 3


@pytest.mark.parametrize("name", ["screened", "differences"])
def test_the_volcanos_line_parts_the_findings_from_the_rest(name, request):
    result = request.getfixturevalue(name)
    ax, frame = result.plot_volcano(), result.to_frame().dropna(subset="p_value")
    (height,) = {line.get_ydata()[0] for line in ax.lines if line.get_gid() == "threshold"}
    assert ((-np.log10(frame["p_value"]) >= height - 1e-9) == (frame["q_value"] <= 0.05)).all()
    assert ax.texts
    assert_nothing_is_cut_off(ax)


def test_more_of_a_part_points_the_same_way_for_doubling_and_for_removing(screened):
    parts = screened.parts().set_index("name")
    for effect in ("cfi_mult", "cke"):
        ax = screened.plot_parts(effect=effect)
        own = parts.dropna(subset=["log2_fold_change", f"more_by_{effect}"])
        points = np.vstack([drawn.get_offsets() for drawn in ax.collections])
        assert {(x, np.sign(y)) for x, y in points} == set(
            zip(own["log2_fold_change"], np.sign(own[f"more_by_{effect}"]), strict=True)
        )


def test_a_saved_figure_fits_a_page_and_keeps_its_text(screened, tmp_path):
    ax = screened.plot_forest(top=3)
    assert ax.figure.get_figwidth() * 25.4 <= 183
    report.save_figure(ax, tmp_path / "forest.svg")
    assert ">Doubling the amount</text>" in (tmp_path / "forest.svg").read_text("utf-8")
    with pytest.raises(pk.InputError, match="docx"):
        report.save_figure(ax, tmp_path / "forest.docx")


def test_the_forest_shows_the_strongest_rows_on_the_given_axes(screened):
    ax = pyplot.subplots()[1]
    assert screened.plot_forest(top=4, effect="cke", ax=ax) is ax
    best = screened.to_frame().query("effect == 'cke'").nsmallest(4, "p_value")
    assert [label.removesuffix(" †") for label in row_labels(ax)] == best["name"].tolist()
    assert points_of(ax) == pytest.approx(best["change"].tolist())
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    assert ends == pytest.approx(best[["change_low", "change_high"]].to_numpy())
    with pytest.raises(pk.InputError, match="Did you mean 'cke'"):
        screened.plot_forest(effect="ck")


def test_pairs_put_knock_out_against_influence(screened):
    both = screened.to_frame().pivot(index="part", columns="effect", values="change").dropna()
    points = np.vstack([drawn.get_offsets() for drawn in screened.plot_pairs().collections])
    assert sorted(points.tolist()) == sorted(both[["cfi_mult", "cke"]].to_numpy().tolist())


def test_5000_long_names_neither_overlap_nor_spill(screened):
    generator, rows = np.random.default_rng(0), []
    for k, row in itertools.product(range(5000), (screened.rows[10], screened.rows[34])):
        numbers = row.estimate.numbers | {"estimate": generator.normal(0, 0.2)}
        name = f"{'k__Bacteria;' * 12}s__species_{k}"
        labels = row.labels | {"part": name, "name": name}
        rows.append(
            attrs.evolve(row, labels=labels, estimate=attrs.evolve(row.estimate, numbers=numbers))
        )
    wide = attrs.evolve(screened, rows=rows)
    forest, volcano = wide.plot_forest(), wide.plot_volcano()
    assert all("s__species_" in label for label in row_labels(forest))
    for ax in (forest, volcano, wide.plot_qq()):
        assert_nothing_is_cut_off(ax)
    boxes = [text.get_window_extent() for text in volcano.texts]
    assert len(boxes) > 1
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_names_show_as_typed(oddly_named, odd_names, three_parts):
    ax = oddly_named.plot_forest(part=odd_names, effect="cfi_mult")
    assert sorted(label.removesuffix(" †") for label in row_labels(ax)) == sorted(odd_names)
    assert not any(text.get_parse_math() for text in [*ax.get_yticklabels(), ax.xaxis.label])
    # Read as a formula, this name would raise an error when it is drawn.
    name = odd_names[4]
    for other in (
        ax,
        oddly_named.plot_volcano(part=name),
        oddly_named.plot_overlap(name, effect="cfi_mult"),
        oddly_named.plot_residuals(name, effect="cfi_mult")[1],
        report.plot_field("cke", three_parts.rename(columns={"b": name})),
    ):
        assert_nothing_is_cut_off(other)


@pytest.mark.parametrize("plot", ["plot_forest", "plot_volcano", "plot_qq"])
def test_no_row_or_one_row_still_gives_a_plot(plot, unestimable, single):
    assert getattr(unestimable, plot)().texts[0].get_text().startswith(("No ", "There are no"))
    assert_nothing_is_cut_off(getattr(single, plot)())


def test_the_lines_are_the_naive_slope_and_the_estimate(screened):
    row = screened.find(("cke", "taxon_011"))
    values = screened.residuals(row)
    slopes = [np.polyfit(*ax.lines[0].get_data(), 1)[0] for ax in screened.plot_residuals(row)]
    naive = values.groupby("l")["y"].mean().diff().iloc[1]
    assert slopes == pytest.approx([naive, screened.to_frame()["estimate"][row]])
    totals = [bars.get_data().values.sum() for bars in screened.plot_overlap(row).patches]
    assert totals == pytest.approx([100, 100])


def test_the_dose_curve_marks_doses_without_an_estimate(doses, screened):
    curve, refused = doses.plot_dose().lines[:2]
    assert curve.get_ydata()[:3] == pytest.approx(doses.to_frame()["mean_outcome"][:3])
    assert list(refused.get_xdata()) == [9]
    with pytest.raises(pk.InputError, match="dose_response"):
        screened.plot_dose()


def test_the_field_points_at_the_named_corner(three_parts):
    ax = report.plot_field("cfi_mult", three_parts, part="b")
    (arrows,) = (drawn for drawn in ax.collections if isinstance(drawn, Quiver))
    corner = ax.transProjection.transform([[0, 1, 0]])[0]
    heading = np.arctan2(corner[1] - arrows.Y, corner[0] - arrows.X)
    assert np.cos(np.arctan2(arrows.V, arrows.U) - heading).min() > 0.999
    assert arrows.get_array().max() == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("name", list(pk.registry.current().entries["effect"]))
def test_every_effect_on_the_simplex_has_a_field(name):
    if pk.perturbation(name).domain.signed:
        with pytest.raises(pk.InputError, match="simplex"):
            report.plot_field(name)
    else:
        assert_nothing_is_cut_off(report.plot_field(name))


def test_a_wide_table_needs_its_corners_named(study):
    with pytest.raises(pk.InputError, match="Name three"):
        report.plot_aitchison_grid(study.counts)
    ax = report.plot_aitchison_grid(study.counts, parts=["taxon_001", "taxon_002"])
    assert len(ax.collections[0].get_offsets()) == len(study.counts)


def test_mixup_passes_through_the_geometric_mean():
    ax = report.plot_mixup([16, 1, 1], [1, 1, 4])
    middle = ax.transProjection.transform([[4 / 7, 1 / 7, 2 / 7]])[0]
    assert ax.lines[0].get_xydata()[50] == pytest.approx(middle)
    with pytest.raises(pk.InputError, match="positive"):
        report.plot_mixup([1, 0, 1], [1, 1, 4])


def test_the_checks_are_plotted_from_their_own_numbers(study):
    counts, y = study.counts, study.metadata["outcome"]
    stability = pk.stability(counts, y, "cke", learners=["default", "ridge"], parts=["taxon_011"])
    drawn = [line.get_xdata()[0] for line in stability.plot().lines[:2]]
    assert drawn == pytest.approx(stability.to_frame()["estimate"].tolist())
    assert "ridge" in stability._repr_html_()

    calibration = pk.calibrate(counts, "cke", draws=2)
    assert len(calibration.plot().collections[1].get_offsets()) == len(calibration.nulls)
    assert calibration.verdict()[:20] in calibration._repr_html_()

    path = pk.pseudocount_path(counts, y, pseudocounts=[1e-6, 1e-3])
    curve = report.plot_pseudocount(path, part="taxon_011").lines[0].get_ydata()
    assert curve == pytest.approx(path.loc[path["part"] == "taxon_011", "estimate"])

    scores = evaluate(counts, study.metadata["status"], "cutmix", folds=2, repeats=1, n_jobs=1)
    gain = scores.scores["auc"].diff().iloc[1]
    assert report.plot_evaluation(scores).lines[0].get_xdata() == pytest.approx([gain])
    assert len(report.plot_reliability(scores).get_legend().get_texts()) == 2


def test_the_demo_writes_its_figure_and_report(command, tmp_path):
    assert command("demo", "--folder", tmp_path).status == 0
    assert pyplot.imread(tmp_path / "truth.png").std() > 0
    assert "taxon_007" in (tmp_path / "report.html").read_text("utf-8")


def test_the_evaluation_of_a_quantity_is_drawn_in_its_own_terms(study):
    counts, y = study.counts.iloc[:80, :8] + 1, study.metadata["outcome"]
    found = pk.learn.evaluate(counts, y, "cutmix", model=Ridge(), folds=3, repeats=1, n_jobs=1)
    assert "R²" in pk.report.plot_evaluation(found).get_xlabel()
    assert pk.report.plot_reliability(found).get_xlabel() == "Predicted outcome"


def test_a_reallocation_of_odds_is_drawn_as_ratios(study, three_parts):
    status = study.metadata["status"].to_numpy()
    result = pk.reallocate(100 * three_parts, status, 5, scale="log_odds")
    ratio = result.to_frame().set_index(["source", "target"]).loc[("a", "b"), "ratio"]
    assert result.plot_heat_map().texts[0].get_text() == f"{ratio:#.3g}"
    (ax,) = result.plot_curves(source="a", target="b").axes
    assert ax.get_yscale() == "log"
    assert ax.lines[0].get_ydata()[1:] == pytest.approx([1, ratio])


def test_each_subgroups_reallocation_is_drawn_under_its_name(three_parts):
    y, side = np.random.default_rng(0).normal(size=300), pd.Series(["x", "y"] * 150, name="side")
    result = pk.reallocate(100 * three_parts, y, 5, subgroups=side)
    assert "side = y" in result.plot_heat_map(subgroup="y").get_title("left")
    assert "side = y" in result.plot_curves(subgroup="y").get_suptitle()

"""What is not a part, or not an amount, never reaches an analysis: from a file or from memory."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import perturbkit as pk
from perturbkit.simplex import closure
from perturbkit.study import align, as_table, encode
from perturbkit.study.repeats import strongest_marker

N = 60
IDS = pd.Index([f"s{k}" for k in range(N)], name="sample")
RANDOM = np.random.default_rng(0)
SHARES = pd.DataFrame(RANDOM.dirichlet(np.full(6, 2), N), IDS, list("abcdef"))
COUNTS = pd.DataFrame(
    RANDOM.multinomial(RANDOM.integers(300, 3000, N), SHARES), IDS, SHARES.columns
)
TOTAL, NOISE = COUNTS.sum(axis=1), pd.Series(RANDOM.uniform(size=N), IDS, name="y")
OXIDES = (100 * SHARES).round(2).set_axis(["SiO2", "MgO", "CaO", "FeO", "Fe2O3", "LOI"], axis=1)
SPARSE = pd.DataFrame(RANDOM.poisson(RANDOM.lognormal(0, 2, (N, 50))), IDS).add_prefix("OTU")


@pytest.fixture(params=["frame", "file"])
def read(request, tmp_path):
    def from_file(frame):
        frame.to_csv(tmp_path / "table.csv")
        return as_table(pk.read_table(tmp_path / "table.csv"))

    return as_table if request.param == "frame" else from_file


LEFT_OUT = {
    "a total": COUNTS.assign(Total=TOTAL),
    "a total under any name": COUNTS.assign(reads=TOTAL),
    "two sums": COUNTS.assign(one=TOTAL, other=TOTAL * 1.003),
    "unmapped reads": COUNTS.assign(UNMAPPED=9 * TOTAL, UNINTEGRATED=7, READS_UNMAPPED=1),
    "strata": COUNTS.assign(**{"a|s__A_b.t__SGB1": COUNTS["a"], "b|unclassified": COUNTS["b"]}),
    "a row of totals": pd.concat([COUNTS, COUNTS.sum().to_frame("all").T]).rename_axis("sample"),
}


@pytest.mark.parametrize("case", LEFT_OUT)
def test_what_is_certainly_no_part_is_left_out_with_a_note(read, case):
    table = read(LEFT_OUT[case])
    np.testing.assert_array_equal(table.values.toarray(), COUNTS)
    assert (list(table.parts), list(table.ids), len(table.notes)) == (list("abcdef"), list(IDS), 1)


def test_ranks_that_only_a_prefix_tells_apart(read):
    phyla = {"p__P": COUNTS[["a", "b"]].sum(axis=1) + 3, "p__Q": COUNTS.iloc[:, 2:].sum(axis=1)}
    table = read(COUNTS.add_prefix("g__").assign(**phyla))
    np.testing.assert_array_equal(table.values.toarray(), COUNTS)


REFUSED = {
    "'clade' follows": COUNTS.assign(clade=COUNTS["a"] + COUNTS["b"] + (20 * NOISE).round()),
    "'Fe2O3T' is total iron": OXIDES.rename(columns={"Fe2O3": "Fe2O3T"}),
    "'crp' hold fractions": COUNTS.assign(crp=NOISE),
    "follows the sum": COUNTS.assign(reads=(TOTAL * (1.02 + NOISE / 10)).round()),
    "'FeOT' is the sum of .*0.9 × Fe2O3": OXIDES.assign(
        FeOT=(OXIDES["FeO"] + 0.9 * OXIDES["Fe2O3"]).round(2)
    ),
    "'clade' is the sum of": SPARSE.assign(clade=SPARSE.iloc[:, :4].sum(axis=1)),
    "from 'a' to 'f' add up to 1": SHARES.round(4).assign(p=NOISE / 10, rmse=1 - NOISE / 2),
    "add up to 100 .* 'Sr' may": OXIDES.assign(Sr=(900 * NOISE).round()),
    "'score' hold fractions": SPARSE.assign(score=NOISE),
    "'days' stand beside lineages": COUNTS.add_prefix("k__B;g__").assign(days=np.arange(N)),
    "'age'": COUNTS.assign(age=np.arange(N)),
    r"holds log\(1 \+ x\)": np.log1p(COUNTS),
    r"holds log2\(1 \+ x\)": np.log2(1 + SPARSE).round(4),
    r"holds log10\(1 \+ x\)": np.log10(1 + 1e6 * SHARES),
    "holds the square root": np.sqrt(SHARES),
    "only 0 and 1": (SPARSE > 0).astype(int),
    "no known unit is given for 'SiO2'": OXIDES.assign(Sr_ppm=400),
    "do not convert": COUNTS.iloc[:, :2].set_axis(["Ca (wt%)", "Mg (mg/L)"], axis=1),
    "output of augment": COUNTS.set_axis([*IDS[:30], *(f"synthetic_{k}" for k in range(30))]),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_reads_two_ways_is_refused_unless_it_is_taken_as_it_is(read, cause):
    frame = REFUSED[cause].rename_axis("sample")
    with pytest.raises(pk.InputError, match=cause):
        read(frame)
    frame.attrs["as_is"] = True
    assert as_table(frame).values.shape == frame.shape


def test_an_array_keeps_its_positions_so_its_total_is_refused():
    with pytest.raises(pk.InputError, match="'6' is a total"):
        as_table(COUNTS.assign(Total=TOTAL).to_numpy())


def test_the_guards_run_again_only_on_a_frame_that_has_changed(tmp_path, monkeypatch):
    COUNTS.to_csv(tmp_path / "table.csv")
    table = pk.read_table(tmp_path / "table.csv")
    assert list(as_table(table.assign(all=TOTAL)).parts) == list("abcdef")
    with pytest.raises(pk.InputError, match="holds log"):
        as_table(np.log1p(table))
    with pytest.raises(pk.InputError, match="'f' hold fractions"):
        as_table(table.assign(f=NOISE))
    monkeypatch.delattr("perturbkit.study.guards.check_amounts")
    assert as_table(table).values.shape == COUNTS.shape


@pytest.mark.parametrize("outcome", [NOISE.round(), NOISE.round().to_numpy()])
def test_the_outcome_is_not_screened_against_itself(outcome):
    with pytest.raises(pk.InputError, match="as the part 'y'"):
        pk.screen(COUNTS.join(NOISE.round()), outcome)


@pytest.mark.parametrize(
    "labels", [("SiO2 (wt%)", "Sr (ppm)", "Au [ppb]"), ("SiO2%", "Sr_µg/g", "Au_ppb")]
)
def test_units_are_converted_once(read, labels):
    table = read(pd.DataFrame([[25, 400, 5000], [50, 100, 20]], IDS[:2], labels))
    np.testing.assert_allclose(table.values.toarray(), [[25, 0.04, 5e-4], [50, 0.01, 2e-6]])


def test_a_row_of_units_converts_a_table_that_is_then_left_alone(tmp_path):
    (path := tmp_path / "t.csv").write_text("id,Si,Sr (ppm)\n,wt%,ppm\nr1,25,400\nr2,50,100\n")
    np.testing.assert_allclose(as_table(pk.read_table(path)[:1]).values.data, [25, 0.04])


def test_measurements_have_no_depth():
    for table, has_depth in [(COUNTS, True), (COUNTS.add_suffix(" ppm"), False)]:
        description = pk.estimate(table, NOISE, "cfi_mult", part=table.columns[0]).description
        assert description.depth_adjusted == ("Depth" in str(description.notes)) == has_depth


HONEST = {
    "shares": lambda z, generator: z.round(3),
    "percentages": lambda z, generator: (100 * z).round(),
    "analyses": lambda z, generator: (z * generator.normal(99.5, 0.8, (len(z), 1))).round(2),
    "minutes": lambda z, generator: (1440 * z).round(),
    "counts": lambda z, generator: generator.multinomial(generator.integers(20, 999, len(z)), z),
    "rarefied": lambda z, generator: generator.multinomial(1000, z),
    "loads": lambda z, generator: z * generator.lognormal(3, 1, (len(z), 1)),
}


@pytest.mark.parametrize("kind", HONEST)
def test_honest_tables_pass_whole(kind):
    generator = np.random.default_rng(0)
    for n, d in [(10, 3), (30, 2), (30, 3), (20, 6), (200, 4), (15, 60)] * 5:
        logs = generator.normal(size=d) + generator.choice([0.05, 1]) * generator.normal(
            size=(n, d)
        )
        table = pd.DataFrame(HONEST[kind](closure(np.exp(logs)), generator)).add_prefix("p")
        assert as_table(table).values.shape == (n, d)


def test_silica_that_is_half_of_every_basalt_is_no_total():
    silica = RANDOM.normal(50, 0.1, (N, 1))
    assert as_table(np.c_[silica, (100 - silica) * SHARES].round(2)).values.shape == (N, 7)


@pytest.mark.parametrize("table", [COUNTS, SHARES.iloc[:, :4], SPARSE])
def test_rows_repeated_under_new_ids_need_a_group(table):
    copies, y = (pd.concat([x, x[:20].add_suffix("b", axis=0)]) for x in (table, NOISE > 0.5))
    with pytest.raises(pk.InputError, match=r"20 samples .* repeat"):
        encode(align(copies, y))
    assert encode(align(copies, y, groups=copies.index.str.rstrip("b"))).design.n_units == N


def test_rows_that_recur_by_chance_pass():
    votes = np.random.default_rng(0).multinomial(50, [0.1, 0.05, 0.85], 1000)
    assert encode(align(votes, votes[:, 0] > 4)).design.n_units == 1000


def test_a_column_marks_repeats_only_if_it_is_more_than_a_trend():
    generator = np.random.default_rng(0)
    age, person = generator.integers(20, 60, 400), np.arange(400) // 4
    columns = {"age": pd.Series(age), "person": pd.Series(person)}
    for shared, marker in [(0, None), (1, "person")]:
        own = generator.normal(size=(400, 11)) + shared * generator.normal(size=(100, 11))[person]
        logs = own + np.outer(age / 10, generator.normal(size=11))
        table = sparse.csr_array(np.exp(logs[:, 1:]))
        assert strongest_marker(table, own[:, :1].T + age / 10, columns) == marker

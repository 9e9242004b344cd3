import numpy as np
import pandas as pd
import pytest

from perturbkit.errors import InputError

N = 12
IDS = [f"s{k:02}" for k in range(N)]


def table(ids=IDS):
    """The first part counts the rows from 1, so that a mismatch shows."""
    return pd.DataFrame({"a": np.arange(1, len(ids) + 1), "b": 1}, index=ids)


def variable(values, name="v", ids=IDS):
    return pd.Series(np.resize(np.array(values, dtype=object), len(ids)), ids, name=name)


Y = variable(range(1, N + 1), "y")


def is_aligned(samples):
    return samples.values.toarray()[:, 0].tolist() == samples.y.tolist()


def test_ids_that_look_like_numbers_stay_distinct(prepare):
    ids = ["001", "01", "1", "1e5", "100000", "000006074.1128600", "6074.11286"]
    samples = prepare(table(ids), variable(range(1, 8), ids=ids)[::-1])
    assert sorted(samples.ids) == sorted(ids)
    assert is_aligned(samples)
    assert not samples.notes


def test_a_padded_id_is_not_its_unpadded_twin(prepare):
    samples = prepare(table(["001", "01", "7"]), variable([1, 9, 3], ids=["001", "1", "7"]))
    assert samples.left_out == {"not in the metadata": ["01"], "not in the table": ["1"]}


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (["X12.a", "X13.b", "c"], ["12-a", "13 b", "c"]),
        (["12-a", "13-b", "c"], ["X12.a", "X13.b", "c"]),
        (["X001", "X01", "X1"], ["001", "01", "1"]),
        (["S1_profile", "S11_profile", "S21_profile"], ["S1", "S11", "S21"]),
        (["S1_A_profile", "S2_A_profile", "S3_A_profile"], ["S1_A", "S2_A", "S3_A"]),
        (["X1.a_profile", "X2.a_profile", "X3.b_profile"], ["1-a", "2-a", "3-b"]),
        (["a_S1_L001", "b_S22_L001", "c_S3_L002"], ["a", "b", "c"]),
        (["008", "099", "100"], [8, 99, 100]),
        (["7.1240", "7.1241", "8.1"], ["7.124", "7.1241", "8.1"]),
    ],
)
def test_renamed_ids_are_matched_and_reported(prepare, ours, theirs):
    samples = prepare(table(ours), variable([1, 2, 3], ids=theirs)[::-1])
    assert len(samples.y) == 3
    assert is_aligned(samples)
    assert "matched one to one" in samples.notes[0]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(["X12.a", "b"], ["12-a", "12 a", "b"]), (["a.1", "a.1.1", "X2"], ["a-1", "a.1", "2"])],
)
def test_renaming_that_is_not_one_to_one_shows_both_sides(prepare, ours, theirs):
    with pytest.raises(InputError, match=f"one to one.*{ours[0]}.*{theirs[0]}"):
        prepare(table(ours), variable([1, 2, 3], ids=theirs))


def test_no_ids_in_common_shows_both_sides(prepare):
    with pytest.raises(InputError, match=r"No sample IDs in common.*'s1_T1'.*'s1_T2'"):
        prepare(table(["s1_T1", "s2_T1"]), variable([1, 2], ids=["s1_T2", "s2_T2"]))


def test_labelled_input_is_never_matched_by_position(prepare):
    with pytest.raises(InputError, match="No sample IDs in common"):
        prepare(table(), Y.reset_index(drop=True))


def test_extra_and_missing_samples_are_listed(prepare):
    samples = prepare(table(), pd.concat([Y[2:], pd.Series({"other": 5})])[::-1])
    assert is_aligned(samples)
    assert samples.left_out == {"not in the metadata": IDS[:2], "not in the table": ["other"]}


def test_the_order_of_rows_and_covariates_changes_nothing(prepare):
    frame = pd.DataFrame({"site": variable(list("xyzz")), "age": variable([3, 1, None, 8, 5])})
    groups = variable(list("cab"))
    one = prepare(table(), Y, covariates=frame, groups=groups)
    two = prepare(
        table().sample(frac=1, random_state=0),
        Y[::-1],
        covariates=frame.sample(frac=1, random_state=1).iloc[:, ::-1],
        groups=groups.sample(frac=1, random_state=2),
    )
    for field in ("ids", "y", "covariates"):
        np.testing.assert_array_equal(getattr(one, field), getattr(two, field))
    assert one.design.same_as(two.design)
    assert is_aligned(two)


def test_a_default_index_keeps_the_order_of_an_array(prepare):
    samples = prepare(table().reset_index(drop=True), Y.reset_index(drop=True))
    assert samples.y.tolist() == prepare(table().to_numpy(), list(Y)).y.tolist() == list(Y)


def test_unlabelled_input_must_have_the_right_length(prepare):
    with pytest.raises(InputError, match="12 samples but the outcome has 11"):
        prepare(table(), np.arange(11))


def test_labelled_variables_match_each_other_beside_an_array(prepare):
    samples = prepare(table().to_numpy(), Y, covariates=(Y * 5 % 13)[::-1].rename("x"))
    assert samples.raw_covariates[:, 0].tolist() == (samples.y * 5 % 13).tolist()


def test_polars_variables(prepare):
    polars = pytest.importorskip("polars")
    counts = polars.from_pandas(table().rename_axis("id").reset_index())
    extra = polars.DataFrame({"id": IDS, "x": list(Y * 5 % 13)}).reverse()
    samples = prepare(counts, polars.Series("y", list(Y)), covariates=extra)
    assert (samples.outcomes[0].name, samples.covariate_names) == ("y", ["x"])
    assert samples.raw_covariates[:, 0].tolist() == (samples.y * 5 % 13).tolist()


def test_words_for_no_value_leave_a_numeric_outcome(prepare):
    words = ["None", "NA", "not provided", "Unknown", "", None, "missing: not collected"]
    samples = prepare(table(), variable([*words, "8", "9.0", " 10", 11, 12.0]))
    assert (samples.levels, samples.left_out) == (None, {"no outcome": IDS[:7]})
    assert is_aligned(samples)


@pytest.mark.parametrize("typo", ["4O", "3,5", "about 4", np.inf])
def test_a_typing_error_in_a_numeric_covariate_is_named(prepare, typo):
    age = variable([30.5, 41.5], "age")
    age["s03"] = typo
    with pytest.raises(InputError, match=f"'age' holds numbers.*'s03' has '{typo}'"):
        prepare(table(), Y, covariates=age)


def test_a_typing_error_in_a_sample_that_is_left_out_does_not_matter(prepare):
    age = variable([*(Y[:-1] * 5 % 13), "4O"])
    assert prepare(table(), Y[:-1], covariates=age).raw_covariates[:, 0].tolist() == list(age[:-1])


def test_a_number_that_reads_two_ways_is_refused(prepare):
    with pytest.raises(InputError, match=r"could be 1234 or 1\.234"):
        prepare(table(), variable(["1,234", "5"]))


def test_levels_are_merged_and_the_control_is_the_reference(prepare):
    outcome = variable(["Case", "case ", "Control", "Case"])
    samples = prepare(table(), outcome)
    assert (samples.levels, samples.y[:4].tolist()) == (("Control", "Case"), [1, 1, 0, 1])
    assert "one level" in samples.notes[0]
    flipped = prepare(table(), outcome, reference="CASE")
    assert (flipped.levels, flipped.y[:4].tolist()) == (("Case", "Control"), [0, 0, 1, 0])
    with pytest.raises(InputError, match="Did you mean 'Control'"):
        prepare(table(), outcome, reference="Contrl")


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (["Crohn's", "Crohn’s", "Crohn's", "UC"], ("Crohn's", "UC")),
        ([True, False], ("False", "True")),
        ([1, 0], ("0", "1")),
        (["yes", "no", "None"], ("no", "yes")),
        (["None", "Severe"], ("None", "Severe")),
        (["CD", "HC"], ("HC", "CD")),
        (["IBD", "nonIBD"], ("nonIBD", "IBD")),
        (["CD", "non-IBD"], ("non-IBD", "CD")),
        (["cancer", "no cancer"], ("no cancer", "cancer")),
    ],
)
def test_two_levels(prepare, values, levels):
    assert prepare(table(), variable(values)).levels == levels


@pytest.mark.parametrize("third", ["IC", "None"])
def test_three_levels_are_three_outcomes_unless_two_are_picked(prepare, third):
    outcome = variable(["CD", "UC", third])
    each = {one.level: one.values[:3].tolist() for one in prepare(table(), outcome).outcomes}
    assert each == {"CD": [1, 0, 0], "UC": [0, 1, 0], third: [0, 0, 1]}
    samples = prepare(table(), outcome, compare=("uc", "CD"))
    assert (samples.levels, samples.y[:2].tolist()) == (("UC", "CD"), [1, 0])
    assert samples.left_out == {"another level of the outcome": IDS[2::3]}


@pytest.mark.parametrize("values", [[3], ["Case", "case"], [1, None]])
def test_a_constant_outcome_is_refused(prepare, values):
    with pytest.raises(InputError, match="is constant"):
        prepare(table(), variable(values))


def test_a_sample_with_a_gap_in_a_covariate_is_left_out_and_listed(prepare):
    frame = pd.DataFrame({"age": variable([1, 2, 7, "NA"]), "sex": variable([None, *"fmfmf"])})
    samples = prepare(table(), Y, covariates=frame)
    assert samples.left_out == {
        "no value for the covariate 'age'": IDS[3::4],
        "no value for the covariate 'sex'": IDS[::6],
    }
    assert is_aligned(samples)


@pytest.mark.parametrize(
    ("column", "first_rows"),
    [
        (variable([1, 1, 2, 3]).astype("category"), [[0, 0], [0, 0], [1, 0], [0, 1]]),
        (variable(["01", "01", "02", "10"]), [[0, 0], [0, 0], [1, 0], [0, 1]]),
        (variable(["2020-01-01", "2020-01-03", "2020-01-11"]), [[0], [0.2], [1], [0]]),
    ],
)
def test_codes_are_categories_and_dates_are_days(prepare, column, first_rows):
    assert prepare(table(), Y, covariates=column).covariates[:4].tolist() == first_rows


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (variable(IDS), "like an ID"),
        (Y, "outcome itself"),
        (np.log(Y.astype(float)), "determines it"),
    ],
)
def test_useless_covariates_are_refused(prepare, column, cause):
    with pytest.raises(InputError, match=cause):
        prepare(table(), Y, covariates=column)


def test_empty_samples_and_samples_with_no_group_are_left_out(prepare):
    counts = table()
    counts.loc["s00"] = 0
    samples = prepare(
        counts, Y, groups=variable(["p", "q", "Q ", None]), subgroups=variable([1, 2])
    )
    assert samples.left_out == {"empty": ["s00"], "no group": IDS[3::4]}
    assert samples.design.groups[:3].tolist() == [0, 0, 1]
    assert samples.subgroups[:3].tolist() == ["2", "1", "1"]
    assert is_aligned(samples)


def test_duplicate_ids_in_a_variable_are_refused(prepare):
    with pytest.raises(InputError, match=r"Duplicate sample IDs in the metadata: 's03'"):
        prepare(table(), pd.concat([Y, Y[3:4]]))

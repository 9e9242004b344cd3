"""What the text of a column means."""

import numpy as np
import pandas as pd
import pytest

import perturbkit as pk
from perturbkit.study import align, encode
from perturbkit.study.variables import as_numbers, covariate_values, missing


def column(values, name="v", dtype=None):
    return pd.Series(values, [f"s{k}" for k in range(len(values))], dtype, name)


@pytest.mark.parametrize(
    ("values", "code"),
    [
        ([34.5, 61, 47, -999], "-999"),
        ([1200, 80_000, 5400, -99], "-99"),
        ([170, 182, 165, 9999], "9999"),
        ([0, 1, 1, 0, 9], "9"),
        ([1, 2, 3, 4, 5, 9, 9], "9"),
        ([21, 35, 28, 99, 99], "99"),
        (["34 years", "61 years", "47 years", "999"], "999"),
    ],
)
def test_a_code_for_a_gap_is_not_used_as_a_value(values, code):
    with pytest.raises(pk.InputError, match=f"--missing 'v={code}'"):
        as_numbers(column(values), "covariate")


@pytest.mark.parametrize(
    "values",
    [[18, 80, 45, 99], [1, 3, 9, 9], [-1, 0, 1], [0, 1, 2, 3, 9], [-9, -4, 3], [8, 900, 999]],
)
def test_values_that_only_resemble_codes(values):
    assert as_numbers(column(values), "covariate").tolist() == values


def test_codes_and_the_order_of_dates_can_be_stated(tmp_path):
    (path := tmp_path / "m.csv").write_text(
        "id,smoker,age,day\na,9,9,01/02/2020\nb,1,-999.0,02/03/2020\n"
    )
    found = pk.read_metadata(path, missing=[-999, "smoker=9"], dates="month-first")
    np.testing.assert_array_equal(found[["smoker", "age"]], [[np.nan, 9], [1, np.nan]])
    assert found["day"].dt.month.tolist() == [1, 2]


def test_a_table_taken_as_it_is_keeps_its_variables_too():
    table = pd.DataFrame({"a": [1, 2, 3], "b": 5}, ["s0", "s1", "s2"])
    table.attrs["as_is"] = True
    assert encode(align(table, column([1, 2, 999]))).outcomes[0].values.tolist() == [1, 2, 999]


@pytest.mark.parametrize(
    ("values", "numbers"),
    [
        (["45 years", "1 year", "NA", "30.5 Years", "7"], [45, 1, np.nan, 30.5, 7]),
        (["70kg", "81kg", "64kg"], [70, 81, 64]),
        ([*(f"{k} years" for k in range(2, 13)), "6 months"], [*range(2, 13), 0.5]),
    ],
)
def test_numbers_with_a_unit(values, numbers):
    np.testing.assert_allclose(as_numbers(column(values), "covariate"), numbers)


@pytest.mark.parametrize(
    "values", [["10 mg", "20 mg"], ["6 months", "1 year", "2 years"], ["3a", "3b", "4a"]]
)
def test_arms_visits_and_stages_stay_levels(values):
    assert as_numbers(column(values), "outcome") is None


DAYS = pd.Series(pd.to_datetime(["1959-12-31", "2020-02-01", "2020-03-13"]))


@pytest.mark.parametrize(
    "style", ["%d/%m/%Y", "%m/%d/%Y %H:%M", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%Y", "%B %d, %Y"]
)
def test_dates_are_days(style):
    values, is_number = covariate_values(column([*DAYS.dt.strftime(style), "NA"]), [])
    np.testing.assert_array_equal(values, [*(DAYS - pd.Timestamp(0)).dt.days, np.nan])
    assert is_number


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([f"{k}/1/2020" for k in range(1, 13)], "--dates day-first"),
        (["13/1/2020", "14/1/2020", "1/15/2020"], "'s2' has '1/15/2020'"),
        (["2020-01-01", "2020-02-01", "2020-02-30"], "'s2' has '2020-02-30'"),
    ],
)
def test_dates_that_cannot_be_placed(values, cause):
    with pytest.raises(pk.InputError, match=cause):
        covariate_values(column(values), [])


@pytest.mark.parametrize(
    ("values", "dtype", "count"),
    [(["AA", "Aa", "aa"], None, 3), (["NO", "No", "no"], None, 1), (["Rh", "rh"], "category", 2)],
)
def test_case_matters_in_genotypes_and_in_declared_levels(values, dtype, count):
    assert len(set(covariate_values(column(values, dtype=dtype), [])[0])) == count


@pytest.mark.parametrize(
    ("values", "name", "dtype", "is_gap"),
    [
        (["NA", "EU"], "v", None, False),
        (["NA", "ZA", "BW"], "country", None, False),
        (["NA", "NB"], "v", "category", False),
        (["NA", "CD", "UC"], "diagnosis", None, True),
        (["NA", "yes", "no"], "v", "category", True),
    ],
)
def test_na_may_be_a_place(values, name, dtype, is_gap):
    assert missing(column(values, name, dtype))[0] == is_gap


def test_a_subgroup_called_na_keeps_its_samples():
    table = pd.DataFrame({"a": [1, 2, 3, 4], "b": 5}, [f"s{k}" for k in range(4)])
    cohort = encode(align(table, column([1.5, 2, 3, 5]), subgroups=column(["NA", "EU"] * 2)))
    assert list(cohort.subgroups) == ["NA", "EU", "NA", "EU"]


def test_qiime_s_schemes_for_gaps_and_any_number_of_comments(tmp_path):
    comments = "".join(f"#old{k}\tx\tx\n" for k in range(5))
    (path := tmp_path / "m.tsv").write_text(
        f"id\tfinding\tsite\n#q2:missing\tno-missing\tINSDC:missing\n{comments}"
        "a\tmissing\tnot collected\nb\tpresent\tUnknown\n"
    )
    found = pk.read_metadata(path)
    assert list(found.index) == ["a", "b"]
    assert missing(found["finding"]).tolist() == [False, False]
    assert missing(found["site"]).tolist() == [True, False]

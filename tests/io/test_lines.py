"""Cells come out of Arrow as Python would split and parse them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perturbkit.errors import InputError
from perturbkit.io import read_metadata, read_table, sheet
from perturbkit.io.lines import SEP, Lines
from perturbkit.study.cells import number

CELLS = st.sampled_from(["", " a ", "a", "é", "漢字", "1", "x y"])


@given(data=st.data(), width=st.integers(1, 5), ending=st.sampled_from(["", "\n"]))
def test_any_run_of_rows_splits_into_its_own_cells(data, width, ending):
    row = st.lists(CELLS, min_size=width, max_size=width)
    rows = [["first"] * width, *data.draw(st.lists(row, min_size=1)), ["last"] * width]
    lines = Lines.of_text("\n".join(map(",".join, rows)) + ending, ",")
    assert list(lines) == [(k, SEP.join(cells)) for k, cells in enumerate(rows, 1)]

    inner, expected = lines.between(1, -1), np.char.strip(rows[1:-1])
    assert inner.grid(width).trimmed().texts.tolist() == expected.tolist()
    for k in range(width):
        assert inner.column(k, width).trimmed().texts[:, 0].tolist() == expected[:, k].tolist()


@pytest.mark.parametrize("mark", ".,")
@given(text=st.text("0123456789.,e-+x ", max_size=6) | st.floats(allow_nan=False).map(repr))
def test_a_bare_number_is_parsed_as_any_other_is(mark, text):
    text = text.replace(".", mark)
    found = Lines.of([(1, text)]).grid(1).plain_numbers(mark).item()
    assert np.isnan(found) or found == number(text.strip(), mark)


def wide(odd):
    """Thirty samples of ten parts in semicolons, with some cells of the last sample replaced."""
    cells = np.random.default_rng(0).integers(1, 900, (30, 10)).astype(str).astype(object)
    cells[-1, : len(odd)] = odd
    frame = pd.DataFrame(cells).add_prefix("OTU").add_prefix("S", axis=0)
    return frame, frame.to_csv(sep=";")


def test_odd_cells_are_settled_in_any_chunk(save, monkeypatch):
    monkeypatch.setattr(sheet, "_CHUNK_CELLS", 50)
    frame, text = wide(["2,5", "1.234", "<0,1"])
    found = read_table(save(text))
    assert found.iloc[-1, :3].tolist() == [2.5, 1234, 0]
    np.testing.assert_array_equal(found.iloc[:-1], frame.iloc[:-1].astype(float))
    with pytest.raises(InputError, match=r"could be 1\.234 or 1234"):
        read_table(save(wide(["1.234"])[1]))


@pytest.mark.parametrize(
    ("written", "meant"), [('"a"', "a"), ('"a,b"', "a,b"), ('"a""b"', 'a"b'), ('5"', '5"')]
)
def test_quotes_are_dropped_only_where_they_mean_nothing(save, written, meant):
    found = read_metadata(save(f'"id","note","x"\n"s1",{written},1\n"s2","c",2\n'))
    assert found.to_dict("list") == {"note": [meant, "c"], "x": [1, 2]}

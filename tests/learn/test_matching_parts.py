import numpy as np
import pytest

from perturbkit import InputError
from perturbkit.learn.parts import KnownParts

GENERA = [f"k__Bacteria;p__Firmicutes;c__C;o__O;f__F;g__{genus}" for genus in ("Aa", "Bb", "Cc")]


def matched(ours, theirs, our_lineages=None, their_lineages=None):
    known = KnownParts.of(ours, our_lineages or [""] * len(ours), np.eye(len(ours)))
    return known.match(theirs, their_lineages or [""] * len(theirs), np.eye(len(theirs)))


def test_labels_as_other_programs_write_them():
    match = matched([101, "Fe 2", "Co", "CO"], ["CO", "X101", "fe.2", "co", "Co"])
    assert match.positions.tolist() == [3, 0, 1, -1, 2]


@pytest.mark.parametrize(
    "spelt",
    [
        lambda lineage: lineage.replace(";", "|"),
        lambda lineage: lineage.replace(";", "."),
        lambda lineage: lineage.replace("k__", "d__").replace("Firmicutes", "Bacillota"),
        lambda lineage: f"{lineage}; s__",
    ],
)
def test_lineages_in_other_dialects(spelt):
    theirs = [spelt(lineage) for lineage in GENERA[::-1]]
    assert matched(GENERA, theirs, GENERA, theirs).positions.tolist() == [2, 1, 0]


def test_plain_names_find_their_lineages():
    assert matched(GENERA, ["Cc", "Aa"], GENERA).positions.tolist() == [2, 0]


def test_a_genus_in_brackets_stays_apart_from_its_namesake():
    genera = [GENERA[0], GENERA[0].replace("Aa", "[Aa]")]
    species = [f"{genus};s__x" for genus in genera[::-1]]
    assert matched(genera, ["a", "b"], genera, species).positions.tolist() == [1, 0]


def test_species_are_added_up_for_a_model_of_genera():
    species = [f"{GENERA[k]};s__s{j}" for j, k in enumerate([1, 0, 1, 2])]
    match = matched(["Aa", "Bb", "Cc"], list("wxyz"), GENERA, species)
    assert match.arrange(np.array([[1.0, 2, 4, 8]])).tolist() == [[2, 5, 8]]


def test_ids_that_each_study_numbered_for_itself_are_not_trusted():
    ids = ["ASV1", "ASV2", "ASV3"]
    assert matched(ids, ids, GENERA, [*GENERA[1:], GENERA[0]]).positions.tolist() == [1, 2, 0]


def test_a_part_that_no_sample_lacked_is_not_taken_for_absent():
    known = KnownParts.of(list("abcd"), [""] * 4, np.array([[4.0, 4, 2, 0], [3, 4, 2, 1]]))
    match = known.match(["b", "a"], ["", ""], np.array([[30.0, 50]]))
    np.testing.assert_allclose(match.arrange(match.given), [[50, 30, 20, 0]])
    assert "had 'c', so with no column" in match.notes()[-1]


def test_too_little_matches_either_way():
    with pytest.raises(InputError, match="knows only 40% of the average sample"):
        matched(list("ab"), list("abxyz"))
    known = KnownParts.of(list("abcde"), [""] * 5, np.eye(5))
    with pytest.raises(InputError, match="lacks parts that have 60% of the model's importance"):
        known.match(["a", "b"], ["", ""], np.ones((30, 2)))
    # One sample lists only the few parts that it has.
    assert known.match(["a", "b"], ["", ""], np.ones((1, 2))).known_share == 1


@pytest.mark.parametrize(
    "top", ["k__Bacteria", "d__Bacteria", "k__Fungi", "sk__Eukaryota;k__Fungi"]
)
def test_species_are_added_up_under_any_domain_or_kingdom(top):
    genera = [f"{top};p__P;c__C;o__O;f__F{k};g__uncultured" for k in range(2)]
    species = [f"{genera[k]};s__s{j}" for j, k in enumerate([1, 0, 1])]
    assert matched(["a", "b"], list("xyz"), genera, species).positions.tolist() == [1, 0, 1]

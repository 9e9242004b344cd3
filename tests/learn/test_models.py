import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score

import perturbkit as pk
from perturbkit.api import model_file


@pytest.fixture(scope="module")
def model(cohort):
    return pk.train(cohort[0][:80], cohort[1], folds=2)


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.skops"
    model.save(path)
    return path


def test_a_new_cohort_in_any_order(cohort, model):
    counts, y = cohort[0][80:], cohort[1][80:]
    frame = model.predict(counts).to_frame()
    pd.testing.assert_frame_equal(model.predict(counts.iloc[::-1, ::-1]).to_frame(), frame[::-1])
    pd.testing.assert_frame_equal(model.predict(counts.T).to_frame(), frame)
    auc = roc_auc_score(y == "case", frame["probability_case"])
    assert auc > 0.9
    assert model.score(counts, y.str.upper())["auc"] == pytest.approx(auc)
    assert model.classes == {"control": 53, "case": 27}
    with pytest.raises(pk.InputError, match="have no labels"):
        model.predict(counts.to_numpy())


def test_what_does_not_match_is_reported(cohort, model):
    counts, foremost = cohort[0][80:], model.importance.index[2]
    counts = counts.drop(columns=foremost)
    prediction = model.predict(
        counts.assign(new=counts.sum(axis=1).sample(frac=1, random_state=0).to_numpy() // 4)
    )
    assert prediction.known_share == pytest.approx(0.78, abs=0.05)
    assert prediction.important_missing == prediction.missing_parts == [foremost]


def test_strange_samples_are_marked_and_empty_ones_left_blank(cohort, model):
    counts = cohort[0][80:].copy()
    counts.iloc[0], counts.iloc[1] = counts.iloc[0].to_numpy()[::-1], 0
    frame = model.predict(counts).to_frame()
    assert frame["unlike_training"].iloc[0]
    assert frame.iloc[1].isna().all()
    assert frame["unlike_training"].iloc[2:].mean() < 0.1


def test_the_score_on_noise_is_one_half():
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(150), 2)
    z = np.exp(rng.normal(size=(150, 40))[subject] + 0.1 * rng.normal(size=(300, 40)))
    trained = pk.train(z, subject % 2, groups=subject, folds=2)
    assert trained.validation["auc"] == pytest.approx(0.5, abs=0.1)
    assert trained.notes == ["These folds do not show that the model is better than chance."]
    np.testing.assert_allclose(trained.predict(z).to_frame()["distance"], 0, atol=1e-3)


def test_a_saved_model_is_the_same_model(cohort, model, saved):
    loaded = pk.load_model(saved)
    pd.testing.assert_frame_equal(*(m.predict(cohort[0]).to_frame() for m in (loaded, model)))
    assert (loaded.validation, loaded.record) == (model.validation, model.record)
    assert skops.io.get_untrusted_types(file=saved) == []
    assert b"sklearn" not in zipfile.ZipFile(saved).read("schema.json")


@pytest.mark.parametrize(("name", "expected"), [("classifier", 0.00339931), ("regressor", 1.85168)])
def test_files_of_format_1_predict_as_they_did(name, expected):
    loaded = pk.load_model(Path(__file__).with_name("released") / f"{name}-1.skops")
    sample = pd.DataFrame([[10, 20, 30, 40]], columns=loaded.parts.labels)
    row = loaded.predict(sample, pd.DataFrame({"age": [60], "sex": ["f"]})).to_frame().iloc[0]
    assert (row.iloc[0], row["distance"]) == pytest.approx((expected, 0.1098985), rel=1e-5)


class Marker:
    """Leaves a file behind if it is ever rebuilt."""

    def __init__(self, path):
        self.path = str(path)

    def __setstate__(self, state):
        Path(state["path"]).touch()


def test_files_that_are_not_ours_are_refused_and_not_run(saved, tmp_path):
    marker, document = Marker(tmp_path / "ran"), skops.io.load(saved)
    newer = skops.io.dumps(document | {"format_version": model_file.FORMAT_VERSION + 1})
    document["model"]["familiar"]["fields"]["roots"]["fields"]["indices"][0] = 10**6
    for content, message in [
        (pickle.dumps(marker), "is not a model"),
        (skops.io.dumps(document | {"model": marker}), "is not a model"),
        (skops.io.dumps(LinearRegression()), "skops file, but not a model"),
        (skops.io.dumps(document), "damaged"),
        (saved.read_bytes()[:-99], "damaged"),
        (newer, "Upgrade perturbkit"),
    ]:
        (tmp_path / "other.skops").write_bytes(content)
        with pytest.raises(pk.InputError, match=message):
            pk.load_model(tmp_path / "other.skops")
    assert not (tmp_path / "ran").exists()
    with pytest.raises(pk.InputError, match="No such file"):
        pk.load_model(tmp_path / "absent.skops")


def test_train_and_predict_commands_with_a_covariate(command, narrow, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arm = np.array(["=low", "high"])[np.arange(500) % 2]
    known = pd.DataFrame({"y": narrow.y + 3 * (arm == "high"), "arm": arm}).rename_axis("id")
    known.to_csv("meta.csv")
    narrow.z[:200].rename_axis("id").to_csv("old.csv")
    narrow.z.iloc[200:, ::-1].rename_axis("id").to_csv("new.csv")
    line = (
        "train old.csv --metadata meta.csv --outcome y --covariate arm --folds 2 --output m.skops"
    )
    assert "cross-validated R² 0.9" in command(*line.split()).out
    assert pk.load_model("m.skops").record["inputs"][0]["path"] == "old.csv"
    line = "predict new.csv --model m.skops --output out.csv"
    refused = command(*line.split())
    assert (refused.status, "'arm'" in refused.err) == (2, True)
    assert "R² 0.9" in command(*line.split(), "--metadata", "meta.csv", "--outcome", "y").out
    errors = pd.read_csv("out.csv", index_col="id")["prediction"] - known["y"][200:]
    assert errors.std(skipna=False) == pytest.approx(0.5, abs=0.06)


def test_a_model_of_the_ileum_scores_the_rectum(data_dir):
    ileum, rectum = (
        pd.read_csv(data_dir / "augment" / f"{task}.csv.gz", index_col=0)
        for task in ("01-crohns-ileum", "02-crohns-rectum")
    )
    trained = pk.train(ileum.drop(columns="label"), ileum["label"], folds=2)
    shuffled = rectum.drop(columns="label").sample(frac=1, axis=1, random_state=0)
    assert trained.score(shuffled, rectum["label"])["auc"] > 0.8

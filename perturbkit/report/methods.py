"""A methods paragraph that follows the settings of the run."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from perturbkit.report.rows import percent

# By the words that cite each in the paragraph.
_REFERENCES = {
    "Benjamini and Hochberg, 1995": "Benjamini Y, Hochberg Y (1995). Controlling the false "
    "discovery rate: a practical and powerful approach to multiple testing. Journal of the Royal "
    "Statistical Society, Series B 57(1), 289–300.",
    "Chernozhukov et al., 2018": "Chernozhukov V, Chetverikov D, Demirer M, Duflo E, Hansen C, "
    "Newey W, Robins J (2018). Double/debiased machine learning for treatment and structural "
    "parameters. The Econometrics Journal 21(1), C1–C68.",
    "Lundborg and Pfister, 2023": "Lundborg AR, Pfister N (2023). Perturbation-based analysis of "
    "compositional data. arXiv:2311.18501.",
}


def joined(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def paragraph(description: Any, frame: pd.DataFrame, steps: Mapping[str, str], version: str) -> str:
    """`steps` says in words what each effect does."""
    d, settings = description, description.settings
    groups = "" if d.n_groups is None else f" in {d.n_groups:,} groups ({d.group})"
    sentences = [
        f"We analysed {joined(list(d.outcomes))} against a composition of {d.n_parts:,} parts in "
        f"{d.n_samples:,} samples{groups}, with perturbkit {version}."
    ]
    sentences += [
        f"The outcome {name} was coded 1 for {levels[1]} and 0 for {levels[0]}."
        for name, levels in d.outcomes.items()
        if levels
    ]
    if "method" in settings:
        sentences.append(f"The method was {str(settings['method']).replace('_', ' ')}.")
        if settings.get("pseudocount"):
            sentences.append(f"A pseudocount of {settings['pseudocount']:g} was added.")
    else:
        effects = [f"{e} ({steps[e]})" if e in steps else e for e in frame["effect"].unique()]
        sentences.append(
            f"We estimated average perturbation effects (Lundborg and Pfister, 2023) for "
            f"{joined(effects)}. No pseudocount was added."
        )
        sentences += _estimation(d)
    depth = ["the logarithm of each sample's total count"] * d.depth_adjusted
    if adjusted := [*d.covariates, *depth]:
        sentences.append(f"We adjusted for {joined(adjusted)}.")
    if "dose" in frame:
        sentences.append(
            f"The change in the mean outcome was estimated at {frame['dose'].nunique()} doses. "
            "A multiplier bootstrap gave a band that covers the mean at all of them at once."
        )
    if "subgroup" in frame:
        sentences.append("Each subgroup was fitted separately.")
    return " ".join(sentences + _inference(d, frame))


def references(text: str) -> list[str]:
    return [entry for citation, entry in _REFERENCES.items() if citation in text]


def _estimation(description: Any) -> list[str]:
    settings = description.settings
    shared = settings.get("shared_fits", False)
    sentences = [
        "Each sample was split into a coordinate L, which the perturbation changes, and a "
        "remainder W, which it leaves alone.",
        f"We used the {settings['estimator'].replace('_', ' ')} estimator of double machine "
        f"learning (Chernozhukov et al., 2018), with {settings['folds']} folds"
        f"{' that kept each group together' * (description.n_groups is not None)} "
        f"(seed {settings['seed']}).",
    ]
    if shared:
        sentences.append(
            "Predictions of the outcome (lassos and kernel ridge regression) were cross-fitted "
            "once per fold and evaluated with the part in question removed. For each part, L and "
            "the outcome were then residualised by a ridge regression on those predictions and on "
            "summaries of W, without sample splitting, weighted toward the unpenalised fit where "
            "the two disagreed."
            if settings["estimator"] == "partially_linear"
            else "Predictions of the outcome (lassos and kernel ridge regression) were "
            "cross-fitted once per fold and evaluated with the part in question removed. For each "
            "part, L was then regressed on those predictions and on summaries of W, without "
            "sample splitting."
        )
    if settings.get("part_by_part", not shared):
        learner = settings["learner"]
        if learner == "default":
            learner = (
                "kernel ridge regression, preceded by a lasso where W was wide and followed by "
                "boosted trees where there were enough samples, tuned on the held-out error"
            )
        which = "For effects that could not share those fits" if shared else "For each effect"
        sentences.append(
            f"{which}, the regressions of both the outcome and L on W were cross-fitted, "
            f"using {learner}."
        )
        sentences += [note for note in description.notes if note.startswith("The classifier")]
    if settings["estimator"] == "partially_linear":
        sentences.append(
            "Where an effect differs between samples, this estimator gives its average weighted "
            "by the variance of L given W."
        )
    if settings["repeats"] > 1:
        sentences.append(
            f"Estimates were averaged over {settings['repeats']} splits into folds, and the "
            "variance between splits was added to their errors."
        )
    return sentences


def _inference(description: Any, frame: pd.DataFrame) -> list[str]:
    settings, sentences = description.settings, []
    level, tested = percent(settings["level"]), frame["p_value"].notna().sum()
    if tested and "method" not in settings:
        clustered = ", clustered by group," * (description.n_groups is not None)
        sentences.append(
            f"Standard errors came from influence values{clustered} with a leverage correction "
            f"and moderation toward the pooled variance; {level} intervals and two-sided p-values "
            "used a t reference."
        )
    if tested > 1:
        sentences.append(
            f"The false discovery rate was controlled over {tested:,} tests (Benjamini and "
            "Hochberg, 1995)."
        )
    if "bootstrap_draws" in settings:
        sentences.append(
            "Simultaneous intervals and Romano-Wolf adjusted p-values came from "
            f"{settings['bootstrap_draws']:,} draws of a Gaussian multiplier bootstrap."
        )
    if missing := (frame["status"] != "ok").sum():
        sentences.append(f"No estimate was possible for {missing:,} of {len(frame):,} effects.")
    return sentences

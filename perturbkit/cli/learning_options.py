"""The options that the prediction commands share."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from perturbkit import defaults
from perturbkit.cli.analysis_options import Seed
from perturbkit.cli.bundles import option
from perturbkit.cli.columns import column, columns
from perturbkit.cli.grouping import NO_GROUP, groups
from perturbkit.cli.printing import show_scores
from perturbkit.cli.terminal import say

if TYPE_CHECKING:
    import pandas as pd

    from perturbkit.api.model import Model
    from perturbkit.io import Study

Numeric = Annotated[
    bool | None, option("--numeric/--classes", None, "The kind of outcome, if its values mislead.")
]
ModelFile = Annotated[Path, option("--model", "FILE", "A .skops file from `perturbkit train`.")]


@dataclasses.dataclass(frozen=True)
class LearningOptions:
    """What to predict, from what, and how to hold samples out."""

    outcome: Annotated[str, option("--outcome", "COLUMN", "The classes or numbers to predict.")]
    numeric: Numeric = None
    compare: Annotated[
        tuple[str, str] | None,
        option("--compare", "A B", "Two classes out of more, the reference first."),
    ] = None
    covariate: Annotated[
        list[str] | None,
        option("--covariate", "COLUMN", "Predict from it too. Repeat for several."),
    ] = None
    group: Annotated[
        str | None, option("--group", "COLUMN", "Subjects, which no fold may split, or none.")
    ] = None
    cohort: Annotated[
        str | None, option("--cohort", "COLUMN", "Studies or sites: leave out each in turn.")
    ] = None
    folds: Annotated[int, option("--folds", "N", "The number of folds.")] = defaults.FOLDS
    seed: Seed = defaults.SEED

    def keywords(self, study: "Study") -> dict[str, Any]:
        keywords = {
            "outcome": study.column(self.outcome),
            "numeric": self.numeric,
            "compare": self.compare,
            "covariates": columns(study, self.covariate),
            "cohorts": column(study, self.cohort),
            "folds": self.folds,
            "seed": self.seed,
        }
        return keywords | {"groups": groups(study, self.group, keywords)}

    def show_plan(self, classes: Mapping[str, int], folds: "pd.DataFrame") -> None:
        """Say how the outcome was read and how the samples were held out."""
        sizes = ", ".join(f"{name} ({size:,})" for name, size in classes.items())
        say(f"{self.outcome}: {sizes or 'a quantity (if its numbers are codes, give --classes)'}")
        n_folds, repeats = folds[["fold", "repeat"]].nunique()
        how = f"{repeats} × {n_folds} folds"
        if self.cohort:
            how = f"each of {n_folds} cohorts left out"
        if self.group is not None and self.group.casefold() != NO_GROUP:
            how += f", keeping each {self.group} whole"
        say(f"Cross-validation: {how}.")
        if self.cohort:
            rows = folds.drop(columns="repeat").rename(columns={"fold": self.cohort})
            show_scores(rows, text_columns=rows.columns.get_loc("n"))


def covariates_for(model: "Model", study: "Study") -> "pd.DataFrame | None":
    """The study's columns for the covariates that the model was trained with."""
    import pandas as pd

    found = {covariate.name: study.column(covariate.name) for covariate in model.covariates}
    return pd.DataFrame(found) if found else None

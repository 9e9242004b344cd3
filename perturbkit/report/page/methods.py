"""A methods paragraph that follows the design and the settings of the run."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from perturbkit.estimation.sources import PER_PART, WHOLE_TABLE
from perturbkit.report.measures import is_fold_change, registered
from perturbkit.report.rows import event_words, joined, named_outcomes, percent, scale_of

_REFERENCES = {
    "Benjamini and Hochberg, 1995": "Benjamini Y, Hochberg Y (1995). Controlling the false "
    "discovery rate: a practical and powerful approach to multiple testing. Journal of the Royal "
    "Statistical Society, Series B 57(1), 289–300.",
    "Chernozhukov et al., 2018": "Chernozhukov V, Chetverikov D, Demirer M, Duflo E, Hansen C, "
    "Newey W, Robins J (2018). Double/debiased machine learning for treatment and structural "
    "parameters. The Econometrics Journal 21(1), C1–C68.",
    "Lundborg and Pfister, 2023": "Lundborg AR, Pfister N (2023). Perturbation-based effect "
    "measures for compositional data. arXiv:2311.18501.",
}
_MOST_OUTCOMES_NAMED = 12
_YARDSTICKS = {"typical": "the typical part, which was taken to be unchanged", "total": "the total"}
_ORIGINS = {
    "everyone": "averaged over the samples that had the amount to give",
    "mean": "evaluated at the mean composition",
    "given": "evaluated at a given composition",
}


class Methods:
    """The `paragraph` for the rows of `measured`, and the `references` that it cites."""

    def __init__(
        self, description: Any, rows: pd.DataFrame, tables: Mapping[str, pd.DataFrame], version: str
    ) -> None:
        self._description, self._settings = description, description.settings
        self._rows, self._tables = rows, tables
        self._cited: set[str] = set()
        sentences = [*self._data(version), *self._method(), *self._design(), *self._inference()]
        self.paragraph = " ".join(filter(None, sentences))
        self.references = [_REFERENCES[citation] for citation in sorted(self._cited)]

    def _cite(self, citation: str) -> str:
        self._cited.add(citation)
        return f"({citation})"

    def _data(self, version: str) -> Iterator[str]:
        d = self._description
        groups = "" if d.n_groups is None else f" in {d.n_groups:,} groups ({d.group})"
        outcomes = named_outcomes(list(d.outcomes), _MOST_OUTCOMES_NAMED)
        yield (
            f"We analysed {outcomes} against a composition of {d.n_parts:,} parts "
            f"in {d.n_samples:,} samples{groups}, with perturbkit {version}."
        )
        if left_out := [f"{len(ids):,} ({reason})" for reason, ids in d.left_out.items()]:
            yield f"Further samples were left out: {joined(left_out)}."

    def _method(self) -> Iterator[str]:
        if is_fold_change(self._rows):
            yield from self._fold_changes()
            return
        for outcome in self._description.outcomes:
            yield from self._scale(outcome)
        if "source" in self._rows:
            yield from self._reallocation()
        elif "method" in self._settings:
            yield f"The method was {str(self._settings['method']).replace('_', ' ')}."
            if self._settings.get("pseudocount"):
                yield f"A pseudocount of {self._settings['pseudocount']:g} was added."
        else:
            yield from self._effects()
            yield from self._nuisances()

    def _scale(self, name: str) -> Iterator[str]:
        d = self._description
        levels, scale = d.outcomes[name], scale_of(d, name)
        is_unordered = (self._rows.loc[self._rows["outcome"] == name, "level"] != "").any()
        if name in d.events:
            yield (
                f"The outcome {name} was a time to an event ({d.events[name]:,} events), with "
                "effects taken to be constant over time."
            )
        elif is_unordered:
            yield (
                f"The levels of {name} ({', '.join(levels)}) had an estimate each, and one joint "
                "test."
            )
        elif levels and len(levels) == 2:
            yield f"The outcome {name} was coded 1 for {levels[1]} and 0 for {levels[0]}."
        elif levels:
            yield (
                f"The levels of {name} were ordered ({' < '.join(levels)}), with one effect for "
                "all the thresholds between them."
            )
        event = f"of each level of {name}" if is_unordered else event_words(d, name)
        if scale.startswith("log "):
            plain = scale.removeprefix("log ")
            yield f"Effects on the {scale} {event} are reported as {plain} ratios."
        elif scale or levels:
            yield f"Effects are differences in the {scale or 'probability'} {event}."

    def _fold_changes(self) -> Iterator[str]:
        comparisons = joined(list(self._rows["doing"].unique()))
        rows = self._tables.get("cohorts", self._rows)
        used = rows.loc[rows["status"] == "ok", "relative_to"].unique()
        yardsticks = " or, where no part was typical, ".join(
            v for k, v in _YARDSTICKS.items() if k in used
        )
        yield (
            f"We estimated each part's log2 fold change ({comparisons}), relative to "
            f"{yardsticks}. No pseudocount was added. Unequal "
            "depth was removed by the expectation of binomial thinning, and each part was tested "
            "by a regression of its score on the exposure, with a t reference."
        )

    def _reallocation(self) -> Iterator[str]:
        amounts = joined([f"{amount:g}" for amount in self._rows["amount"].unique()])
        yield (
            f"We estimated the change in the outcome when {amounts} of the table's units moved "
            f"from one part to another, {_ORIGINS[self._settings['at']]}. All changes were read "
            "from one regression on each part's log, root and share, with curvature and "
            "interactions selected from the data."
        )
        if "best" in self._tables:
            yield "The best composition was chosen on some folds, and assessed on the others."

    def _effects(self) -> Iterator[str]:
        steps, name = self._description.steps, self._settings["estimator"]
        effects = [
            f"{effect} ({steps[effect].replace('{part}', 'a part')})" if effect in steps else effect
            for effect in self._rows["effect"].unique()
        ]
        yield (
            f"We estimated average perturbation effects {self._cite('Lundborg and Pfister, 2023')} "
            f"for {joined(effects)}. No pseudocount was added. Each sample was split into its "
            "position L along the perturbation and a remainder W, which stays fixed."
        )
        if steps and "dose" not in self._rows:
            yield "Each effect is stated for that step, among the samples that it changes."
        entry = registered("estimator", name)
        yield (entry and entry.factory.sentence) or f"The estimator was {name.replace('_', ' ')}."
        if weighted := self._rows["is_weighted"].sum():
            answered = (self._rows["status"] == "ok").sum()
            which = "The" if weighted == answered else f"In {weighted:,} of {answered:,} rows, the"
            yield f"{which} average was weighted toward the samples that can show the effect."
        if "dose" in self._rows:
            yield (
                f"The change was estimated at {self._rows['dose'].nunique()} doses. A multiplier "
                "bootstrap gave a band that covers all of them at once."
            )

    def _nuisances(self) -> Iterator[str]:
        settings, sources = self._settings, self._sources()
        if "folds" not in settings:  # a table that has lost its record
            return
        together = " that kept each group together" if self._description.n_groups else ""
        yield (
            f"Predictions were cross-fitted {self._cite('Chernozhukov et al., 2018')} over "
            f"{settings['folds']} folds{together} (seed {settings['seed']})."
        )
        own = None if settings["learner"] == "default" else settings["learner"]
        if WHOLE_TABLE in sources:
            default = (
                "lassos on the parts' presence, root share and log share, and kernel ridge "
                "regressions on a selected subcomposition, on the leading principal components "
                "and on any covariates"
            )
            yield (
                f"The outcome was predicted from the whole table once per fold, using "
                f"{own or default}. Each prediction was evaluated with the part in question "
                "removed. For each part, L and the outcome were then regressed, without sample "
                "splitting, on those predictions, any covariates, the richness, evenness and "
                "principal components of W, and the other parts that best predicted L. Where a few "
                "parts explained the outcome, L's regression was shrunk by a ridge penalty, unless "
                "that moved the estimate by more than chance would."
            )
        if PER_PART in sources:
            which = "effects that could not share those fits" if len(sources) > 1 else "each effect"
            default = (
                "kernel ridge regression, preceded by a lasso where W was wide and followed by "
                "boosted trees where there were enough samples, tuned on the held-out error"
            )
            yield f"For {which}, both the outcome and L were regressed on W, by {own or default}."
        if settings["repeats"] > 1:
            yield (
                f"Estimates were averaged over {settings['repeats']} splits into folds, and the "
                "variance between splits was added to their errors."
            )

    def _sources(self) -> set[str]:
        """Where the nuisances came from. Files of format 1 say so in their settings."""
        rows = self._tables.get("cohorts", self._rows)
        if "nuisances" in rows:
            return set(rows["nuisances"]) & {WHOLE_TABLE, PER_PART}
        shared = self._settings.get("shared_fits", False)
        used = {WHOLE_TABLE: shared, PER_PART: self._settings.get("part_by_part", not shared)}
        return {source for source, is_used in used.items() if is_used}

    def _design(self) -> Iterator[str]:
        d = self._description
        depth = ["the logarithm of each sample's total"] if d.depth_adjusted else []
        if adjusted := [*d.covariates, *depth]:
            yield f"We adjusted for {joined(adjusted)}."
        if d.within:
            yield f"Only differences between samples of the same {d.within} were used."
        if d.weight:
            yield f"Every fit and mean was weighted by the sampling weights {d.weight}."
        if d.n_groups is not None:
            yield f"Standard errors were clustered by {d.group}."
        if d.subgroup or "subgroup" in self._rows:
            subgroup = f"level of {d.subgroup}" if d.subgroup else "subgroup"
            yield f"Each {subgroup} was fitted separately."
        if "n_cohorts" in self._rows:
            yield (
                f"The estimates of up to {self._rows['n_cohorts'].max()} cohorts were pooled by "
                "random effects, with the Paule-Mandel variance and the Hartung-Knapp interval, "
                "which was never narrower than that of one common effect."
            )

    def _inference(self) -> Iterator[str]:
        rows, settings = self._rows, self._settings
        tested = rows["p_value"].count()
        if tested:
            yield f"Tests were two-sided, and intervals have {percent(settings['level'])} coverage."
        if tested and "std_error_among_moving" in rows and "method" not in settings:
            yield (
                "Standard errors came from influence values, corrected for leverage and moderated "
                "toward the pooled variance. The t reference had fewer degrees of freedom where a "
                "few samples carried the estimate or the errors had heavy tails."
            )
        if tested > 1:
            is_adaptive = is_fold_change(rows) and "n_cohorts" not in rows
            adaptive = ", with Storey's estimate of the share of true nulls" if is_adaptive else ""
            yield (
                f"The false discovery rate was controlled over {tested:,} tests "
                f"{self._cite('Benjamini and Hochberg, 1995')}{adaptive}."
            )
        if "p_adjusted" in rows:
            yield (
                "Simultaneous intervals and Romano-Wolf adjusted p-values came from a Gaussian "
                "multiplier bootstrap."
            )
        if missing := (rows["status"] != "ok").sum():
            yield f"No estimate was possible for {missing:,} of {len(rows):,} rows."
        if "overall" in self._tables and "n_cohorts" not in rows:
            yield (
                "Whether the composition mattered at all was tested by flipping the signs of "
                "independent units' scores, combining six statistics. Parts were compared by "
                "their log2 fold change relative to the typical part, where there was one. Drivers "
                "were sought where the overall test passed. They were proposed by a stepwise "
                "search and from clades and co-abundant groups, and confirmed against a flexible "
                "fit of the other parts; any whose own effect had q ≤ 0.01 joined them."
            )

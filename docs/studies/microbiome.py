"""Which vaginal microbes matter for pH? Give the folder with taxatable.txt and mapping.txt."""

from pathlib import Path

import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.neighbors import KNeighborsRegressor
from study_tools import Tables, main, save

import perturbkit as pk


def study(folder: Path, quick: bool = False, figures: Path | None = None) -> Tables:
    counts = pk.read_table(folder / "taxatable.txt")
    ph = pk.read_metadata(folder / "mapping.txt")["pH"]

    result = pk.screen(counts, ph)
    screen = result.to_frame()
    marginal = [pk.baseline(counts, ph, f"marginal_{kind}") for kind in ("abundance", "presence")]
    tested = pd.concat([screen, *(test.to_frame() for test in marginal)])
    tested = tested[tested["status"] == "ok"].groupby("effect", sort=False)["q_value"]
    discoveries = tested.agg(tested="size", found=lambda q: (q <= 0.05).sum()).reset_index()

    # Each part is shuffled in turn, so only the most common are compared. All stay in the table.
    common = (counts > 0).sum().nlargest(20 if quick else 40).index.tolist()
    learners = {
        "ridge": "ridge",
        "forest": RandomForestRegressor(10 if quick else 100, min_samples_leaf=5, max_features=0.2),
        "neighbours": KNeighborsRegressor(20),
    }
    options = {"parts": common, "folds": 3 if quick else 5}
    with_default = {"default": "default"} | learners
    effects = pk.stability(counts, ph, "cfi_mult", learners=with_default, **options)
    importances = pk.Stability(
        {
            name: pk.baseline(counts, ph, "permutation_importance", learner=learner, **options)
            for name, learner in learners.items()
        }
    )
    agreement = pd.concat([effects.agreement(), importances.agreement()])
    columns = [
        "effect",
        "first",
        "second",
        "estimate_correlation",
        "rank_correlation",
        "top_overlap",
    ]

    path = pk.pseudocount_path(counts, ph, "log_contrast_l1")
    usual = path.attrs["default_pseudocount"]
    coefficients = path.pivot(index="part", columns="pseudocount", values="estimate")
    coefficients = coefficients.iloc[:, [0, coefficients.columns.get_loc(usual), -1]]
    coefficients.columns = [f"β at {value:.0e}" for value in coefficients.columns]
    scaled = screen[screen["effect"] == "cfi_mult"].set_index("part")
    largest = coefficients.iloc[:, 1].abs().nlargest(7).index
    among_carriers = {"estimate_among_moving": "θ", "std_error_among_moving": "std_error"}
    compared = scaled.loc[largest, ["name", *among_carriers]].rename(columns=among_carriers)
    overall = result.overall()[["p_value", "measure", "explained", "ci_low", "ci_high"]]
    if figures:
        save(pk.report.plot_stability(effects, top=8), figures / "microbiome-stability.png")
        save(
            pk.report.plot_pseudocount(path[path["part"].isin(largest)], top=7),
            figures / "microbiome-pseudocount.png",
        )
    return {
        "microbiome-discoveries": discoveries,
        "microbiome-overall": overall.rename(columns={"explained": "estimate"}),
        "microbiome-drivers": result.drivers()[["name", "size", "direction", "q_value"]],
        "microbiome-stability": agreement[columns],
        "microbiome-log-contrast": compared.join(coefficients),
    }


if __name__ == "__main__":
    main(study, __doc__)

"""Children's days, body size and fitness. Give the CSV file of Fairclough et al. (2017)."""

from pathlib import Path

from study_tools import Tables, main, save, with_interval

import perturbkit as pk

DAY = {"sleep": "sleep", "sed": "sitting", "lpa": "light", "mvpa": "exercise"}
OUTCOMES = {"z_bmi": "BMI z-score", "shuttles_20m": "shuttles run"}
COVARIATES = ["sex", "decimal_age", "imd_decile"]
USUAL = {"log_ratio_estimate": "estimate", "log_ratio_low": "ci_low", "log_ratio_high": "ci_high"}


def study(path: Path, quick: bool = False, figures: Path | None = None) -> Tables:
    minutes = pk.read_table(path, parts=list(DAY)).rename(columns=DAY)
    children = pk.read_metadata(path)
    result = pk.reallocate(
        minutes,
        children[list(OUTCOMES)].rename(columns=OUTCOMES),
        amounts=[5, 10, 15],
        source=DAY.values(),
        target=DAY.values(),
        log_ratio=True,
        covariates=children[COVARIATES],
        groups=children["school"],
    )
    if figures:
        save(result.plot_heat_map(10, outcome="shuttles run"), figures / "activity.png")
    rows = result.to_frame().query("amount == 10")
    usual = rows[[*USUAL, "status"]].rename(columns=USUAL)
    table = rows[["source", "target"]].assign(
        children=rows["n_moving"], change=with_interval(rows), by_log_ratios=with_interval(usual)
    )
    names = {"BMI z-score": "activity-bmi", "shuttles run": "activity-fitness"}
    return {name: table[rows["outcome"] == outcome] for outcome, name in names.items()}


if __name__ == "__main__":
    main(study, __doc__)

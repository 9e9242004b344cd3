from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from perturbkit.cli.bundles import option
from perturbkit.cli.output_options import record
from perturbkit.cli.printing import show_blocks, show_frame
from perturbkit.cli.terminal import say
from perturbkit.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from perturbkit.api import Result


def run(
    folder: Annotated[Path, option("--folder", "DIR", "Where its files go.")] = Path(
        "perturbkit-demo"
    ),
    seed: Annotated[int, option("--seed", "N", "Another seed gives another study.")] = 0,
) -> None:
    """Simulate a microbiome study with known effects, screen it, and compare with the truth."""
    from perturbkit.api import Options, screen, simulate_study
    from perturbkit.io import write_table
    from perturbkit.report.answers import answers
    from perturbkit.report.check_plots import save_truth
    from perturbkit.report.summary import ROWS_IN_SCREEN
    from perturbkit.report.text import analysed

    counts, metadata, table, report, figure = _claim(folder)
    study = simulate_study(seed=Options(seed=seed).seed)
    result = screen(study.counts, study.metadata["outcome"], covariates=study.metadata[["age"]])
    zeros = (study.counts == 0).mean(axis=None)
    say(f"Simulated a study in which {zeros:.0%} of the counts are zero.", "bold")
    show_blocks([*analysed(result.description), ""])
    show_blocks(answers(result.tables(), result.description, ROWS_IN_SCREEN))
    _compare(result, study.truth)

    save_truth(result, study.truth, figure)
    write_table(study.counts, counts)
    write_table(study.metadata, metadata)
    written = record(result.description.settings, [counts, metadata])
    result.save(table, written)
    result.to_html(report, record=written)
    say(f"The data and results are in {folder}. Open {report}, or run it again with:")
    say(f"  perturbkit screen {counts} --metadata {metadata} --outcome outcome --covariate age")


def _compare(result: "Result", truth: "pd.DataFrame") -> None:
    """Print how the drivers and the effects stand against what was simulated."""
    inert, drivers = set(truth.query("truth == 0")["part"]), result.drivers()["parts"]
    n_real = sum(not inert.issuperset(parts) for parts in drivers)
    say("\nBeside the truth", "bold")
    say(
        "The outcome follows the six commonest taxa and five planted effects. "
        f"Those account for {n_real} of the {len(drivers)} drivers."
    )
    known = truth.merge(result.to_frame()).query("status == 'ok'")
    real, nulls = known.query("truth != 0"), known.query("truth == 0")
    shown = ["effect", "part", "truth", "estimate", "ci_low", "ci_high", "q_value"]
    show_frame(real[shown], text_columns=2)
    say(
        f"Found {(real['q_value'] <= 0.05).sum()} of the {len(real)} planted effects at q ≤ 0.05. "
        f"Of the {len(nulls)} that are truly zero, {(nulls['p_value'] < 0.05).mean():.1%} have "
        f"p < 0.05 and {(nulls['q_value'] <= 0.05).sum()} have q ≤ 0.05."
    )


def _claim(folder: Path) -> list[Path]:
    """The demo's files. It replaces an earlier demo's, known by their figure, and no others."""
    names = ["counts.csv", "metadata.csv", "results.csv", "report.html", "truth.png"]
    paths = [folder / name for name in names]
    if (taken := [path for path in paths if path.exists()]) and paths[-1] not in taken:
        raise InputError(f"The demo would overwrite {taken[0]}. Choose another --folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    return paths

from pathlib import Path
from typing import Annotated

from perturbkit.cli.analysis_options import option
from perturbkit.cli.output_options import record, show_frame
from perturbkit.cli.terminal import say
from perturbkit.errors import InputError


def run(
    folder: Annotated[Path, option("--folder", "DIR", "Where its files go.")] = Path(
        "perturbkit-demo"
    ),
    seed: Annotated[int, option("--seed", "N", "Another seed gives another study.")] = 0,
) -> None:
    """Simulate a microbiome study with known effects, screen it, and compare with the truth."""
    from perturbkit.api import Options, screen, simulate_study
    from perturbkit.io import write_table
    from perturbkit.report.check_plots import save_truth
    from perturbkit.report.text import analysed

    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    study = simulate_study(seed=Options(seed=seed).seed)
    result = screen(study.counts, study.metadata["outcome"], covariates=study.metadata[["age"]])
    say(
        f"Simulated a study in which {(study.counts == 0).mean(axis=None):.0%} of the counts are zero.",
        "bold",
    )
    say("\n".join(analysed(result.description)))

    known = study.truth.merge(result.to_frame())
    real, nulls = (
        known[known["truth"] != 0],
        known[(known["truth"] == 0) & (known["status"] == "ok")],
    )
    show_frame(
        real[["effect", "part", "truth", "estimate", "ci_low", "ci_high", "q_value"]],
        text_columns=2,
    )
    say(
        f"Found {(real['q_value'] <= 0.05).sum()} of the {len(real)} planted effects at q ≤ 0.05. Of the "
        f"{len(nulls)} effects that are truly zero, {(nulls['p_value'] < 0.05).mean():.1%} have p < 0.05 "
        f"and {(nulls['q_value'] <= 0.05).sum()} have q ≤ 0.05."
    )
    inputs = [folder / "counts.csv", folder / "metadata.csv"]
    for frame, path in zip([study.counts, study.metadata], inputs, strict=True):
        write_table(frame, path)
    written = record(result.description.settings, inputs)
    result.save(folder / "results.csv", written)
    result.to_html(folder / "report.html", record=written)
    save_truth(result, study.truth, folder / "truth.png")
    say(
        f"The data and results are in {folder}. Open {folder / 'report.html'}, or run it again with:"
    )
    say(f"  perturbkit screen {inputs[0]} --metadata {inputs[1]} --outcome outcome --covariate age")

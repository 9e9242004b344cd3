"""`perturbkit inspect`."""

from perturbkit.cli.study_options import StudyOptions
from perturbkit.cli.terminal import say, show_notes, show_table


def run(study: StudyOptions) -> None:
    """Show what is understood of a table or a metadata file."""
    from perturbkit.io.summary import COLUMN_FACTS, summarise

    summary = summarise(**study.keywords)
    width = max(map(len, summary.facts))
    for name, fact in summary.facts.items():
        say(f"{name:<{width}}  {fact}")
    if summary.columns:
        show_table(COLUMN_FACTS, summary.columns, text_columns=3)
    show_notes(summary.notes)

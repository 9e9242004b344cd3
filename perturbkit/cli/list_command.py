import warnings

from perturbkit.cli.terminal import say, show_table


def run() -> None:
    """Show the effects, learners and augmenters, their parameters and where they come from."""
    from perturbkit import registry

    # The problems go last, where they are seen.
    with warnings.catch_warnings(action="ignore", category=registry.PluginWarning):
        found = registry.current()
    for kind, entries in found.entries.items():
        rows = [(e.name, "\n".join(e.usage), e.origin, e.summary) for e in entries.values()]
        show_table([kind, "parameters", "from", "what it does"], rows, text_columns=4)
    for problem in found.problems:
        say(f"Warning: {problem}", "yellow")

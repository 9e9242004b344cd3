import warnings

from perturbkit.cli.terminal import say, show_table


def run() -> None:
    """Show the effects, estimators, readers and all else that can be named, with their origins."""
    from perturbkit import registry
    from perturbkit.registry.discovery import HOOKS

    # The problems go last, where they are seen.
    with warnings.catch_warnings(action="ignore", category=registry.PluginWarning):
        found = registry.current()
        by_kind = {kind: found.entries[kind] for kind in HOOKS}
    for kind, entries in by_kind.items():
        # A family is made from an outcome's values, so it has no parameters for a user to give.
        rows = [
            (e.name, "" if kind == "family" else "\n".join(e.usage), e.origin, e.summary)
            for e in entries.values()
        ]
        show_table([kind, "parameters", "from", "what it does"], rows, text_columns=4)
    for problem in found.problems:
        say(f"Warning: {problem}", "yellow")

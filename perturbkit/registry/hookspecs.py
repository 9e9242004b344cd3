"""The hooks that a plugin may implement.

A plugin is a module, named by an entry point in the group `perturbkit`, with functions marked
`@perturbkit.hookimpl`. Each hook returns a mapping from names to things. The kinds have
separate namespaces, and within one, the first plugin to claim a name keeps it. A hook is called
once, when its kind is first needed, so what it imports inside costs other runs nothing.
"""

from collections.abc import Callable, Mapping
from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("perturbkit")
hookimpl = pluggy.HookimplMarker("perturbkit")


@hookspec
def perturbkit_perturbations() -> Mapping[str, type]:
    """Return subclasses of `Perturbation`, by the name that `--effect` takes.

    `--param` sets the class's parameters, and the first line of its docstring is what
    `perturbkit list` shows.
    """
    raise NotImplementedError


@hookspec
def perturbkit_learners() -> Mapping[str, Callable[..., Any]]:
    """Return functions that make a scikit-learn estimator, by the name that `--learner` takes.

    Each is called with no arguments. Import heavy libraries inside the function, so that they
    load only when the learner is used.
    """
    raise NotImplementedError


@hookspec
def perturbkit_augmenters() -> Mapping[str, type]:
    """Return subclasses of `Augmenter`, by the name that `method=` takes."""
    raise NotImplementedError


@hookspec
def perturbkit_readers() -> Mapping[str, type]:
    """Return subclasses of `Reader`, by the name that `--format` takes.

    Without that option, a file goes to the first reader that recognises it, and to the reader
    of plain tables if none does. Import a format's library inside `read`.
    """
    raise NotImplementedError


@hookspec
def perturbkit_estimators() -> Mapping[str, type]:
    """Return subclasses of `Estimator`, by the name that `--estimator` takes.

    Each is made with no arguments. It gets the same `Nuisances` as the built-in ones, for any
    perturbation, design and family.
    """
    raise NotImplementedError


@hookspec
def perturbkit_families() -> Mapping[str, type]:
    """Return subclasses of `Outcome`, by their `scale`, which is the name that `--scale` takes."""
    raise NotImplementedError

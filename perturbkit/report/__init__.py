"""Plots, and the HTML report.

Names load on first use, so that printing a result does not wait for Matplotlib.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from perturbkit.report.check_plots import *  # noqa: F403
    from perturbkit.report.drawing import *  # noqa: F403
    from perturbkit.report.effect_plots import *  # noqa: F403
    from perturbkit.report.page import *  # noqa: F403
    from perturbkit.report.reallocation_plots import *  # noqa: F403
    from perturbkit.report.screen_plots import *  # noqa: F403
    from perturbkit.report.ternary import *  # noqa: F403

_HOMES = {
    "screen_plots": "plot_forest plot_pairs plot_parts plot_qq plot_volcano",
    "effect_plots": "plot_dose plot_naive plot_overlap plot_residuals",
    "check_plots": "plot_calibration plot_evaluation plot_pseudocount plot_reliability "
    "plot_stability plot_truth",
    "reallocation_plots": "plot_reallocation plot_reallocation_curves",
    "ternary": "plot_aitchison_grid plot_field plot_mixup",
    "drawing": "save_figure",
    "page": "to_html",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}

__all__: list[str] = []
__all__ += _HOME_OF


def __getattr__(name: str) -> Any:
    if name in _HOME_OF:
        return getattr(importlib.import_module(f"{__name__}.{_HOME_OF[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

"""Plots, and the HTML report.

Names load on first use, so that printing a result does not wait for Matplotlib.
"""

from typing import TYPE_CHECKING

from perturbkit import lazy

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
_NAMES, __getattr__ = lazy.exports(__name__, _HOMES)

__all__: list[str] = []
__all__ += _NAMES


def __dir__() -> list[str]:
    return __all__

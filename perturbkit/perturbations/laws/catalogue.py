"""Every law.

Each law is a function that marks the samples at which it is broken. They are listed from the
most basic up, because one mistake often breaks later laws as well.
"""

import pickle
from collections.abc import Callable
from typing import Any

import numpy as np

from perturbkit.errors import LawError
from perturbkit.perturbations.base import BinaryPerturbation, DirectionalPerturbation, Perturbation
from perturbkit.perturbations.endpoint import EndpointPerturbation
from perturbkit.perturbations.flow import FlowPerturbation
from perturbkit.perturbations.laws.probe import Probe, Reading
from perturbkit.perturbations.laws.verdict import Law
from perturbkit.perturbations.shares import collapse
from perturbkit.simplex import Array, closure

LAWS: list[Law] = []
_NOT_TANGENT = (
    "on the simplex, gains and losses that do not cancel, or a loss from a part that is zero."
)


def _law(statement: str, cause: str, kind: type = Perturbation, moving_only: bool = False) -> Any:
    def add(broken: Callable[[Probe], Any]) -> None:
        LAWS.append(Law(broken.__name__, statement, cause, broken, kind, moving_only))

    return add


def _method(name: str, *arguments: Any) -> Reading:
    return lambda effect, z: getattr(effect, name)(z, *arguments)


def _ell(effect: Any, z: Array) -> Array:
    return effect.phi(z)[0]


def _declared(effect: Any) -> list[Reading]:
    """The methods that an author writes, which need no solver to evaluate."""
    return [_method(name) for name in ("endpoint", "speed", "direction") if hasattr(effect, name)]


def _outputs(probe: Probe) -> list[Reading]:
    def coordinates(effect: Any, z: Array) -> Array:
        return np.column_stack(effect.phi(z))

    return [*_declared(probe.effect), _method("psi", probe.steps[0]), coordinates]


@_law(
    "each method returns an array with one number, or one row, for each sample.",
    "a missing `axis=1`, or one result for all samples; use `np.broadcast_to`.",
)
def shapes(probe: Probe) -> bool:
    # Each name comes before those that are derived from it.
    names = ["endpoint", "statistic", "speed", "direction"]
    for name in ["velocity", "section"] if isinstance(probe.effect, FlowPerturbation) else names:
        due = probe.z.shape[:1] if name in ("statistic", "speed", "section") else probe.z.shape
        if hasattr(probe.effect, name):
            found = getattr(probe.effect, name)(probe.z.copy())
            is_array = isinstance(found, np.ndarray)
            if not is_array or found.shape != due:
                what = f"shape {found.shape}" if is_array else f"a {type(found).__name__}"
                raise LawError(f"`{name}` returned {what}, where shape {due} was due.")
    return False


@_law("no method changes its input.", "assigning into `z`; start from `z.copy()`.")
def input_unchanged(probe: Probe) -> Array:
    z = probe.z.copy()
    for method in _outputs(probe):
        # What goes wrong inside the solver is for a later law to name.
        try:
            method(probe.effect, z)
        except LawError:
            break
    return (z != probe.z).any(axis=1)


@_law(
    "the speed is positive along a path, and may be zero only at its ends.",
    "a sign that belongs in the endpoint, or a statistic that falls along the path.",
    DirectionalPerturbation,
)
def positive_speed(probe: Probe) -> Array:
    negative = probe.effect.speed(probe.z) < 0
    if isinstance(probe.effect, EndpointPerturbation) and not negative.any():
        probe.effect.check_paths(probe.z)
    return negative


@_law(
    "the velocity is tangent to the domain.",
    _NOT_TANGENT,
    FlowPerturbation,
    moving_only=True,
)
def tangent_velocity(probe: Probe) -> Array:
    # As `tangent_direction`, but before any law that has the solver follow the field.
    return probe.leaves_domain()


@_law(
    "every path meets the cross-section.",
    "a `section` with the wrong sign, or paths on the boundary that run beside it; declare "
    "`defined(z)`, true for the samples whose paths do meet it, and the others are left out.",
    FlowPerturbation,
    moving_only=True,
)
def meets_section(probe: Probe) -> Array:
    return ~np.isfinite(probe.phi[0])


@_law(
    "no result is NaN, even for samples that do not move.",
    "0 / 0 or 0 · log 0 at a zero or at the endpoint; guard it with `np.where`.",
)
def no_nan(probe: Probe) -> Array:
    declared = np.column_stack(
        [method(probe.effect, probe.z) for method in _declared(probe.effect)]
    )
    if np.isnan(declared).any():
        return np.isnan(declared).any(axis=1)
    return np.isnan(np.column_stack([*probe.phi, *probe.moved])).any(axis=1)


@_law(
    "a sample's results do not depend on the other samples.",
    "a sum, mean or maximum without `axis=1`, or randomness.",
)
def independent_rows(probe: Probe) -> Array:
    broken = np.zeros(len(probe.z), dtype=bool)
    for method in _outputs(probe) if len(probe.z) > 1 else []:
        together = method(probe.effect, probe.z)
        # The first sample alone, and then the others in reverse.
        for rows in (slice(0, 1), slice(None, 0, -1)):
            broken[rows] |= probe.among(rows).differs(method, probe.z[rows], together[rows])
    return broken


@_law("ψ(z, 0) = z.", "an offset or a pseudocount inside ψ.")
def starts_at_z(probe: Probe) -> Array:
    return ~np.isclose(probe.effect.psi(probe.z, 0.0), probe.z, rtol=1e-7, atol=1e-14).all(axis=1)


@_law(
    "ψ and the endpoint stay in the domain.",
    "parts that are not closed again after the change, or a step that runs past the path's end.",
)
def stays_in_domain(probe: Probe) -> Array:
    ends = [probe.effect.endpoint(probe.z)] if hasattr(probe.effect, "endpoint") else []
    return ~np.all([probe.effect.domain.contains(z) for z in ends + probe.moved], axis=0)


@_law(
    "a second jump changes nothing: ψ(ψ(z, 1), 1) = ψ(z, 1).",
    "a jump of a fixed size, or one that goes only part of the way. To move a fixed amount "
    "between parts, use `reallocate`; for other steps, `dose_response` on a directional "
    "perturbation.",
    BinaryPerturbation,
)
def idempotent(probe: Probe) -> Array:
    return probe.effect.phi(probe.moved[0])[0] != 1


@_law(
    "the endpoint stays the same along a path.",
    "an endpoint computed from shares that the motion changes; use their ratios or their total.",
    EndpointPerturbation,
    moving_only=True,
)
def constant_endpoint(probe: Probe) -> Array:
    # A short step may not reach the place where the endpoint switches, so look far ahead too.
    lines, done, left = probe.effect.domain.lines.through(probe.z, probe.effect.endpoint(probe.z))
    ahead = lines.point(np.arange(len(left)), (done + 0.8 * left)[None], 0.2 * left[None])
    return probe.changes_along_path(_method("endpoint"), [*probe.moved, ahead[0]])


@_law(
    "the direction has length 1 in the domain's norm.",
    "the wrong norm: on the simplex it is the sum of absolute values.",
    DirectionalPerturbation,
    moving_only=True,
)
def unit_direction(probe: Probe) -> Array:
    return ~(np.abs(probe.effect.domain.norm(probe.effect.direction(probe.z)) - 1) <= 1e-6)


@_law(
    "the direction is tangent to the domain.",
    _NOT_TANGENT,
    DirectionalPerturbation,
    moving_only=True,
)
def tangent_direction(probe: Probe) -> Array:
    return probe.leaves_domain()


@_law(
    "∂ψ/∂γ = speed × direction at γ = 0.",
    "a sign, or a factor of 2: a share that rises at rate r has speed 2r, as the others fall by r.",
    DirectionalPerturbation,
    moving_only=True,
)
def velocity(probe: Probe) -> Array:
    return probe.wrong_derivative(lambda step: probe.effect.psi(probe.z, step))


@_law(
    "w stays the same along a path.",
    "a w that still carries ℓ, such as the other parts without closing them again.",
    DirectionalPerturbation,
    moving_only=True,
)
def constant_w(probe: Probe) -> Array:
    return probe.changes_along_path(lambda effect, z: effect.phi(z)[1], probe.moved)


@_law(
    "φ⁻¹(φ(z)) = z.",
    "a w that drops information, or a formula changed in φ and not in its inverse.",
    DirectionalPerturbation,
    moving_only=True,
)
def inverse(probe: Probe) -> Array:
    effect, (ell, w) = probe.effect, probe.phi
    error = effect.domain.norm(effect.phi_inverse(ell, w) - probe.z)
    return ~(error <= 1e-6 + 1e-8 * np.maximum(1, np.abs(ell)) * effect.speed(probe.z))


@_law(
    "∂φ⁻¹/∂ℓ = speed × direction.",
    "an ℓ that does not rise at unit rate under ψ: it has the wrong sign or scale.",
    DirectionalPerturbation,
    moving_only=True,
)
def isolates_derivative(probe: Probe) -> Array:
    ell, w = probe.phi
    return probe.wrong_derivative(lambda step: probe.effect.phi_inverse(ell + step, w))


@_law(
    "ℓ rises by γ in a step of γ that stops short of the endpoint.",
    "a statistic that jumps along the path, such as one with a count or a threshold in it.",
    EndpointPerturbation,
    moving_only=True,
)
def continuous_statistic(probe: Probe) -> Array:
    effect, broken = probe.effect, np.zeros(len(probe.z), dtype=bool)
    for step, moved in zip(probe.steps, probe.moved, strict=True):
        # Closer to the endpoint, rounding in the shares may be all that ℓ reads.
        short = effect.domain.norm(effect.endpoint(moved) - moved) > 1e-6
        rows = np.flatnonzero(short & effect.moving(moved))
        if len(rows):
            due = probe.phi[0][rows] + step
            broken[rows] |= probe.among(rows).differs(_ell, moved[rows], due, 1e-4)
    return broken


@_law(
    "with `keeps_rest`, only the total share of the screened parts changes (a jump, to zero).",
    "`keeps_rest = True` on a perturbation that changes ratios among the parts; remove it.",
    moving_only=True,
)
def keeps_rest(probe: Probe) -> Any:
    effect = probe.effect
    if not effect.keeps_rest or not effect.focus():
        return effect.keeps_rest
    inside = np.isin(np.arange(probe.z.shape[1]), effect.focus())
    broken = np.zeros(len(probe.z), dtype=bool)
    for moved in probe.moved:
        for block in (inside, ~inside):
            before, after = probe.z[:, block], moved[:, block]
            compared = (before.sum(axis=1) > 1e-7) & (after.sum(axis=1) > 1e-7)
            broken |= compared & (np.abs(closure(before) - closure(after)).max(axis=1) > 1e-6)
        if isinstance(effect, BinaryPerturbation):
            broken |= moved[:, inside].any(axis=1)
    return broken


@_law(
    "with `share_only`, the speed depends only on the total share of the screened parts.",
    "a speed that reads other parts, or their number; remove `share_only = True`.",
)
def share_only(probe: Probe) -> Any:
    effect, z = probe.effect, probe.z
    if not (effect.keeps_rest and effect.share_only):
        return False
    inside = np.isin(np.arange(z.shape[1]), effect.focus())
    share, rest = z[:, inside].sum(axis=1), z[:, ~inside].sum(axis=1)
    small, totals = collapse(effect, share, rest, len(inside))
    moving = effect.moving(z)
    broken = (small.moving(totals) != moving) | (small.defined(totals) != effect.defined(z))
    if isinstance(small, DirectionalPerturbation):
        broken |= moving & probe.differs(_method("speed"), z, small.speed(totals), 1e-4)
    return broken


@_law(
    "the perturbation survives pickling, which is how it reaches other processes.",
    "a field that holds an open file, a lock or a generator.",
)
def pickles(probe: Probe) -> Array:
    # joblib and Dask both use cloudpickle, which also carries classes defined in a notebook.
    import cloudpickle

    try:
        copy = pickle.loads(cloudpickle.dumps(probe.effect))
    except (TypeError, pickle.PickleError) as error:
        raise LawError(str(error)) from error
    return probe.differs(lambda _, z: copy.psi(z, probe.steps[0]), probe.z, probe.moved[0])

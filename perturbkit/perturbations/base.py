"""What every perturbation declares."""

import html
import inspect
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable
from typing import Any, ClassVar, Self

import attrs
import numpy as np

from perturbkit.errors import InputError, LawError
from perturbkit.perturbations.domain import Domain, Simplex
from perturbkit.perturbations.lines import same_point
from perturbkit.perturbations.parameters import Parametrised
from perturbkit.simplex import Array


@attrs.frozen(eq=False, repr=False)
class Perturbation(Parametrised):
    """A way to change a sample. Methods take and return whole (n, d) arrays.

    Parameters are annotated class attributes, the fields of an attrs class or a dataclass, or the
    arguments of `__init__`. Users give parts by label, and methods see column positions: an
    integer in the fields that `part_fields` names, a tuple in those that `set_fields` names.
    """

    domain: ClassVar[Domain] = Simplex()
    part_fields: ClassVar[tuple[str, ...]] = ("part",)
    set_fields: ClassVar[tuple[str, ...]] = ("source", "target", "parts")

    @property
    def screened(self) -> str | None:
        """The field that a screen fills with each part or set in turn; by default the first."""
        return next(iter(self.named_parts()), None)

    @property
    def keeps_rest(self) -> bool:
        """Declare True to get the fast screen.

        It promises that only the total share of the screened parts changes: the other parts keep
        their ratios, and so do the screened ones.
        """
        return False

    @property
    def share_only(self) -> bool:
        """With `keeps_rest`: whether the speed depends on nothing but that total share."""
        return True

    def wording(self) -> tuple[str, float]:
        """How a report names one step, such as "doubling {part}", and that step's size in ℓ.

        A subclass may move differently, so it does not inherit its parent's wording in reports.
        """
        return "a unit step", 1.0

    def _repr_html_(self) -> str:
        kind = "A jump" if isinstance(self, BinaryPerturbation) else "A smooth motion"
        about = html.escape((type(self).__doc__ or "").strip().split("\n\n")[0])
        return f"<p><code>{html.escape(repr(self))}</code><br>{kind}. {about}</p>"

    @abstractmethod
    def psi(self, z: Array, gamma: float) -> Array:
        """The samples after a step of size gamma."""

    @abstractmethod
    def phi(self, z: Array) -> tuple[Array, Array]:
        """Split each sample into ℓ (n,), which the perturbation changes, and w (n, k)."""

    @abstractmethod
    def moving(self, z: Array) -> Array:
        """Which samples the perturbation changes."""

    def defined(self, z: Array) -> Array:
        """Which samples have a path. The others are left out of the fit, and counted."""
        return np.ones(len(z), dtype=bool)

    @classmethod
    def check_declarations(cls) -> None:
        if not isinstance(cls.domain, Domain):
            raise LawError(f"{cls.__name__}.domain must be an instance, such as OpenSimplex().")
        for name in ("keeps_rest", "share_only", "screened"):
            if inspect.isfunction(getattr(cls, name)):
                raise LawError(
                    f"{cls.__name__}.{name} must be a value or a property, not a method."
                )

    def named_parts(self) -> dict[str, Any]:
        """The fields that hold parts, and their values."""
        names = self.part_fields + self.set_fields
        return {name: value for name, value in self.parameters().items() if name in names}

    def focus(self) -> list[Any]:
        """The parts in the screened field."""
        return as_list(getattr(self, self.screened)) if self.screened else []

    def aimed_at(self, parts: Iterable[Hashable]) -> Self:
        """A copy with these parts in the screened field."""
        field, parts = self.screened, tuple(parts)
        if field is None or (field in self.part_fields and len(parts) != 1):
            raise InputError(f"{type(self).__name__} does not take a set of parts.")
        return self.replace(**{field: parts[0] if field in self.part_fields else parts})

    def bind(self, position: Callable[[Any], int]) -> Self:
        """A copy whose parts are column positions, looked up from their labels."""
        bound: dict[str, Any] = {}
        for name, value in self.named_parts().items():
            if value is None:
                continue
            found = tuple(dict.fromkeys(position(label) for label in as_list(value)))
            if not found or (name in self.part_fields and len(found) > 1):
                wanted = "one part" if name in self.part_fields else "at least one part"
                raise InputError(f"`{name}` takes {wanted}, and was given {len(found)}.")
            bound[name] = found[0] if name in self.part_fields else found
        return self.replace(**bound) if bound else self


def as_list(parts: Any) -> list[Any]:
    """One label, several or none, as a list."""
    if parts is None:
        return []
    return list(parts) if isinstance(parts, Iterable) and not isinstance(parts, str) else [parts]


class BinaryPerturbation(Perturbation):
    """A jump. Declare `endpoint`, which must leave its own results unchanged.

    The effect is the mean change in the outcome among the samples that move.
    """

    @abstractmethod
    def endpoint(self, z: Array) -> Array:
        """ψ(z, 1): where each sample lands."""

    def psi(self, z: Array, gamma: float) -> Array:
        if gamma not in (0, 1):
            raise InputError(f"A binary perturbation takes a step of 0 or 1, not {gamma}.")
        return np.array(self.endpoint(z) if gamma else z, dtype=float)

    def phi(self, z: Array) -> tuple[Array, Array]:
        end = self.psi(z, 1)
        return same_point(z, end).astype(float), end

    def moving(self, z: Array) -> Array:
        return self.defined(z) & (self.phi(z)[0] == 0)


class DirectionalPerturbation(Perturbation):
    """A smooth motion, declared in full. The effect is the outcome's mean rate of change.

    φ must isolate the derivative: raising ℓ with w fixed moves a sample at speed × direction.
    """

    @abstractmethod
    def direction(self, z: Array) -> Array:
        """Unit tangent vectors (n, d)."""

    @abstractmethod
    def speed(self, z: Array) -> Array:
        """The norm (n,) of ∂ψ/∂γ at γ = 0."""

    @abstractmethod
    def phi_inverse(self, ell: Array, w: Array) -> Array:
        """The samples with these coordinates."""

    def velocity(self, z: Array) -> Array:
        """ω = speed × direction, and zero for samples that do not move."""
        direction = self.direction(z)
        with np.errstate(invalid="ignore"):
            velocity = self.speed(z)[:, None] * direction
        return np.where(self.moving(z)[:, None] & (direction != 0), velocity, 0.0)

    def moving(self, z: Array) -> Array:
        return self.defined(z) & (self.speed(z) > 0)

    def at_start(self, z: Array) -> Array:
        """Which samples sit where their path begins, so that ℓ could be no lower."""
        return np.zeros(len(z), dtype=bool)

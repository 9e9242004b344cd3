"""What every perturbation declares."""

import html
import inspect
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from perturbkit.errors import InputError, LawError
from perturbkit.perturbations import labelled
from perturbkit.perturbations.domain import Domain, Simplex
from perturbkit.perturbations.lines import same_point
from perturbkit.perturbations.parameters import Parametrised
from perturbkit.simplex import Array


class Perturbation(Parametrised):
    """A way to change a sample. Methods take and return whole (n, d) arrays.

    Parameters are annotated class attributes, the fields of an attrs class or a dataclass, or the
    arguments of `__init__`. Users give parts by label, and methods see column positions: an
    integer in the fields that `part_fields` names, a tuple in those that `set_fields` names.
    """

    domain: ClassVar[Domain] = Simplex()
    part_fields: ClassVar[tuple[str, ...]] = ("part",)
    set_fields: ClassVar[tuple[str, ...]] = ("source", "target", "parts")
    #: Parameters with a number for each part, and the number for a part that is left out.
    #: Methods read them with `vector`. A table of such rows gives each sample its own.
    vector_fields: ClassVar[Mapping[str, float]] = {}
    #: Parameters with a value for each sample. Users give a Series or a covariate's name, and
    #: methods see an array whose rows are those of z.
    sample_fields: ClassVar[tuple[str, ...]] = ()
    #: Declare True once your own tests run the laws, and an analysis will not run them again.
    laws_tested: ClassVar[bool] = False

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
        return False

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
        for name in ("part_fields", "set_fields", "sample_fields"):
            if not isinstance(getattr(cls, name), tuple):
                raise LawError(f'{cls.__name__}.{name} must be a tuple, such as ("name",).')
        if not isinstance(cls.vector_fields, Mapping):
            raise LawError(
                f"{cls.__name__}.vector_fields must give each name the number for a part that is "
                'left out, such as {"donor": 0}.'
            )

    def check_parameters(self) -> None:
        for name in {*self.sample_fields, *self.vector_fields} - self.arguments().keys():
            raise LawError(f"{type(self).__name__} lists `{name}`, which is no parameter of it.")

    def named_parts(self) -> dict[str, Any]:
        """The fields that hold parts, and their values."""
        names = self.part_fields + self.set_fields
        given = self.arguments()
        return {name: getattr(self, name, given[name]) for name in given if name in names}

    def focus(self) -> list[Any]:
        """The parts in the screened field."""
        field = self.screened
        return as_list(getattr(self, field)) if field else []

    def aimed_at(self, parts: Iterable[Hashable]) -> Self:
        """A copy with these parts in the screened field."""
        field, parts = self.screened, tuple(parts)
        if field is None or (field in self.part_fields and len(parts) != 1):
            raise InputError(f"{type(self).__name__} does not take a set of parts.")
        return self.replace(**{field: parts[0] if field in self.part_fields else parts})

    def bind(self, position: Callable[[Any], int]) -> Self:
        """A copy for a table in which `position` finds the column of each label.

        Parts become column positions, and whatever is labelled by parts is put in column order.
        """
        ordered = {}
        for name, value in self.arguments().items():
            if name in self.vector_fields:
                ordered[name] = labelled.by_position(name, value, position)
            elif name not in self.part_fields + self.set_fields + self.sample_fields:
                ordered[name] = labelled.in_column_order(name, value, position)
        changed = {k: value for k, value in ordered.items() if value is not self.arguments()[k]}
        return self.replace(**changed).renumbered(position)

    def renumbered(self, position: Callable[[Any], Any]) -> Self:
        """A copy in which each named part is replaced by its `position`."""
        moved: dict[str, Any] = {}
        for name, value in self.named_parts().items():
            if value is None:
                continue
            found = [position(label) for label in as_list(value)]
            found = list(dict.fromkeys(found)) if len(found) > 1 else found
            if not found or (name in self.part_fields and len(found) > 1):
                wanted = "one part" if name in self.part_fields else "at least one part"
                raise InputError(f"`{name}` takes {wanted}, and was given {len(found)}.")
            moved[name] = found[0] if name in self.part_fields else tuple(found)
        return self.replace(**moved)

    def vector(self, name: str, z: Array, default: Any = None) -> Array:
        """A parameter in `vector_fields`, or else the default, as an array of z's shape."""
        given = default if getattr(self, name) is None else getattr(self, name)
        vector = labelled.as_vector(name, given, self.vector_fields[name], z.shape[1])
        return np.broadcast_to(vector, z.shape)

    def sample_values(self) -> dict[str, Array]:
        """The parameters that hold a value, or a row, for each sample."""
        if not self.sample_fields and not self.vector_fields:
            return {}
        given = self.arguments()
        shared_axes = dict.fromkeys(self.sample_fields, 0) | dict.fromkeys(self.vector_fields, 1)
        return {
            name: np.asarray(given[name])
            for name, axes in shared_axes.items()
            if np.ndim(given[name]) > axes
        }

    @property
    def reads_samples(self) -> bool:
        """Whether it depends on anything about a sample other than its composition."""
        return bool(self.sample_values())

    def among(self, rows: Array | slice) -> Self:
        """The perturbation for these rows of its samples, to be called on `z[rows]`."""
        values = self.sample_values()
        return self.replace(**{name: values[name][rows] for name in values}) if values else self

    def readings(self, n_samples: int) -> Array:
        """What it reads about each sample, (n, k). An estimate holds this fixed, beside w."""
        return np.column_stack([np.empty((n_samples, 0)), *self.sample_values().values()])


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

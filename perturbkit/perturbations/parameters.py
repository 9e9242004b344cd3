"""A perturbation's parameters, however its class was written.

The engine copies a perturbation for every part that it screens, and sends the copies to other
processes. attrs does both for its own fields only. For a plain class, a dataclass or a class with
its own `__init__`, the arguments are kept, and a copy is made by calling the class again.
"""

import functools
import inspect
from abc import ABCMeta
from typing import Any, Self

import attrs

_Parameter = inspect.Parameter


class _Constructor(ABCMeta):
    @property
    def __signature__(cls) -> inspect.Signature:
        return _signature(cls)

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        _check_once(cls)
        signature, taken = _signature(cls), _init_parameters(cls)
        by_attrs = _is_attrs(_init_owners(cls)[0])
        if by_attrs and signature.parameters == taken:
            return super().__call__(*args, **kwargs)
        try:
            given = dict(signature.bind(*args, **kwargs).arguments)
        except TypeError as error:
            raise TypeError(f"{cls.__name__}{signature}: {error}") from None
        if not by_attrs and "__setattr__" not in vars(cls):
            cls.__setattr__ = object.__setattr__  # type: ignore[assignment]
        # These never pass through `__init__`, or do with another default.
        added = {
            name: given.get(name, p.default)
            for name, p in signature.parameters.items()
            if taken.get(name) != p
        }
        self: Any = object.__new__(cls)  # type: ignore[arg-type]
        for name, value in (added | {"_given": given}).items():
            object.__setattr__(self, name, value)
        self.__init__(**{name: value for name, value in (given | added).items() if name in taken})
        for name in added.keys() - taken.keys():
            if added[name] is not None:  # `super().__init__()` may have reset it
                object.__setattr__(self, name, added[name])
        if hasattr(self, "__attrs_post_init__"):
            self.__attrs_post_init__()
        return self


class Parametrised(metaclass=_Constructor):
    """Something that is known by its class and the arguments that it was made with."""

    @classmethod
    def check_declarations(cls) -> None:
        """Raise `LawError` for a slip in the class itself. Runs before its first use."""

    def parameters(self) -> dict[str, Any]:
        """The parameters and their values."""
        cls: Any = type(self)
        if (given := vars(self).get("_given")) is None:
            return {f.name: getattr(self, f.name) for f in attrs.fields(cls) if f.init}
        return {
            name: getattr(self, name, given.get(name, p.default))
            for name, p in _signature(cls).parameters.items()
        }

    def replace(self, **changes: Any) -> Self:
        """A copy with other values for these parameters."""
        if "_given" in vars(self):
            return type(self)(**vars(self)["_given"] | changes)
        return attrs.evolve(self, **changes)  # type: ignore[misc]

    def __reduce_ex__(self, protocol: Any) -> Any:
        if "_given" in vars(self):
            return _made, (type(self), vars(self)["_given"])
        return super().__reduce_ex__(protocol)

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and other.parameters() == self.parameters()

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in self.parameters().items())
        return f"{type(self).__name__}({shown})"


@functools.cache
def _check_once(cls: Any) -> None:
    cls.check_declarations()


def _made(cls: type, arguments: dict[str, Any]) -> Any:
    return cls(**arguments)


def _is_attrs(cls: type) -> bool:
    return "__attrs_attrs__" in vars(cls)


@functools.cache
def _init_owners(cls: type) -> list[type]:
    return [base for base in cls.__mro__ if "__init__" in vars(base)]


@functools.cache
def _init_parameters(cls: type) -> dict[str, _Parameter]:
    """What `__init__` takes, and what its `**keywords` pass up to a base class."""
    found: dict[str, _Parameter] = {}
    for owner in _init_owners(cls)[:-1]:
        own = list(inspect.signature(vars(owner)["__init__"]).parameters.values())[1:]
        for p in own:
            if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
                found.setdefault(
                    p.name,
                    p.replace(kind=p.KEYWORD_ONLY) if owner is not _init_owners(cls)[0] else p,
                )
        if not any(p.kind is p.VAR_KEYWORD for p in own):
            break
    return found


@functools.cache
def _signature(cls: Any) -> inspect.Signature:
    found, owner = dict(_init_parameters(cls)), _init_owners(cls)[0]
    part_names = cls.part_fields + cls.set_fields
    for field in attrs.fields(cls):
        if field.name in part_names:
            found.setdefault(
                field.name, _Parameter(field.name, _Parameter.KEYWORD_ONLY, default=None)
            )
    library = next(base for base in reversed(cls.__mro__) if _is_attrs(base))
    for plain in reversed(cls.__mro__[: cls.__mro__.index(owner)]):
        types = inspect.get_annotations(plain)
        for name in [*types, *(name for name in part_names if name in vars(plain))]:
            if "ClassVar" in str(types.get(name)) or name[0] == "_" or hasattr(library, name):
                continue
            default = vars(plain).get(name, _Parameter.empty)
            if inspect.isdatadescriptor(default):  # a property is computed, not given
                continue
            known = found.get(name, _Parameter(name, _Parameter.POSITIONAL_OR_KEYWORD))
            found[name] = known.replace(default=default, annotation=types.get(name, known.empty))
    try:
        return inspect.Signature(list(found.values()))
    except ValueError:  # a required parameter follows an optional one
        return inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in found.values()])

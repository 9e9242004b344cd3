"""A perturbation's parameters, however its class was written.

The engine copies a perturbation for every part that it screens, and sends the copies to other
processes. So each instance remembers its arguments, and a copy is made from them afresh.
"""

import dataclasses
import functools
import inspect
from abc import ABCMeta
from collections.abc import Iterator
from inspect import Parameter
from typing import Any, ClassVar, Self

import attrs
import numpy as np


class _TakesAttributes(ABCMeta):
    """Lets a class be called with its annotated attributes, besides what `__init__` takes."""

    @property
    def __signature__(cls) -> inspect.Signature:
        return _signature(cls)

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        try:
            given = _signature(cls).bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{cls.__name__}{_signature(cls)}: {error}") from None
        return _made(cls, given)


class Parametrised(metaclass=_TakesAttributes):
    """Something that is known by its class and the arguments that it was made with."""

    #: Names that are parameters even where no annotation says so.
    part_fields: ClassVar[tuple[str, ...]] = ()
    set_fields: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def check_declarations(cls) -> None:
        """Raise `LawError` for a slip in the class itself. Runs before its first use."""

    def check_parameters(self) -> None:
        """Raise `InputError` for values that cannot be used. Runs on every new instance."""

    def arguments(self) -> dict[str, Any]:
        """What each parameter was given, or its default, before `__init__` made anything of it."""
        return _defaults(type(self)) | vars(self)["_given"]

    def parameters(self) -> dict[str, Any]:
        """The parameters and their values."""
        return {name: getattr(self, name, value) for name, value in self.arguments().items()}

    def replace(self, **changes: Any) -> Self:
        """A copy with other values for these parameters."""
        for name in changes.keys() - _defaults(type(self)).keys():
            raise TypeError(f"{type(self).__name__} has no parameter {name!r}.")
        return _made(type(self), vars(self)["_given"] | changes)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        # A parameter that is set on a finished instance must reach its copies too.
        if "_given" in vars(self) and name in _defaults(type(self)):
            vars(self)["_given"][name] = value

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _made, (type(self), vars(self)["_given"])

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and same_values(self.parameters(), other.parameters())

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in self.parameters().items())
        return f"{type(self).__name__}({shown})"


def _made(cls: Any, given: dict[str, Any]) -> Any:
    """An instance. What `__init__` does not take is set as an attribute, frozen class or not."""
    self, taken = object.__new__(cls), _init_parameters(cls)
    values = _class_defaults(cls) | given
    attributes = {name: value for name, value in values.items() if name not in taken}
    for name, value in attributes.items():
        object.__setattr__(self, name, value)
    self.__init__(**{name: value for name, value in values.items() if name in taken})
    for name, value in attributes.items():
        if value is not None:  # `super().__init__()` may have reset it
            object.__setattr__(self, name, value)
    # What a default factory made is kept, or each copy would get another.
    vars(self)["_given"] = {name: getattr(self, name) for name in _from_factories(cls)} | given
    self.check_parameters()
    return self


def same_values(a: dict[str, Any], b: dict[str, Any]) -> bool:
    """Whether two sets of parameters are equal, arrays and Series among them."""
    return a.keys() == b.keys() and all(_same(a[name], b[name]) for name in a)


def _same(a: Any, b: Any) -> bool:
    if hasattr(a, "equals"):  # pandas, whose labels count
        return bool(a.equals(b))
    if hasattr(a, "shape") or hasattr(b, "shape"):
        return np.array_equal(a, b)
    return bool(a == b)


@functools.cache
def _signature(cls: Any) -> inspect.Signature:
    """The parameters of `__init__`, and then the attributes."""
    cls.check_declarations()
    found = dict(_init_parameters(cls))
    for attribute in _attribute_parameters(cls):
        kind = found.get(attribute.name, attribute).kind
        found[attribute.name] = attribute.replace(kind=kind)
    try:
        return inspect.Signature(list(found.values()))
    except ValueError:  # a required parameter follows an optional one
        return inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in found.values()])


@functools.cache
def _defaults(cls: type) -> dict[str, Any]:
    return {name: p.default for name, p in _signature(cls).parameters.items()}


@functools.cache
def _class_defaults(cls: type) -> dict[str, Any]:
    return {p.name: p.default for p in _attribute_parameters(cls) if p.default is not p.empty}


@functools.cache
def _from_factories(cls: Any) -> set[str]:
    names = set()
    if attrs.has(cls):
        names |= {f.name for f in attrs.fields(cls) if hasattr(f.default, "factory")}
    if dataclasses.is_dataclass(cls):
        names |= {f.name for f in dataclasses.fields(cls) if callable(f.default_factory)}
    return names & _init_parameters(cls).keys()


@functools.cache
def _init_parameters(cls: type) -> dict[str, Parameter]:
    """What `__init__` takes, and what its `**keywords` pass up to a base class."""
    found: dict[str, Parameter] = {}
    inits = [vars(base)["__init__"] for base in cls.__mro__[:-1] if "__init__" in vars(base)]
    for init in inits:
        _self, *own = inspect.signature(init).parameters.values()
        for p in own:
            if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
                found.setdefault(p.name, p if init is inits[0] else p.replace(kind=p.KEYWORD_ONLY))
        if not any(p.kind is p.VAR_KEYWORD for p in own):
            break
    return found


def _attribute_parameters(cls: Any) -> Iterator[Parameter]:
    """Parts that `__init__` leaves out, and what the classes that inherit `__init__` declare."""
    part_names = cls.part_fields + cls.set_fields
    last_init = next(k for k, base in enumerate(cls.__mro__) if "__init__" in vars(base))
    for base in cls.__mro__[last_init:]:
        for name in inspect.get_annotations(base):
            if name in part_names and name not in _init_parameters(cls):
                yield Parameter(name, Parameter.KEYWORD_ONLY, default=None)
    for base in reversed(cls.__mro__[:last_init]):
        types = inspect.get_annotations(base)
        for name in [*types, *(name for name in part_names if name in vars(base))]:
            default = getattr(cls, name, Parameter.empty)
            annotation = types.get(name, Parameter.empty)
            computed = inspect.isdatadescriptor(default) or "ClassVar" in str(annotation)
            if not computed and not name.startswith("_") and not _is_declaration(cls, name):
                kind = Parameter.POSITIONAL_OR_KEYWORD
                yield Parameter(name, kind, default=default, annotation=annotation)


def _is_declaration(cls: type, name: str) -> bool:
    """Whether this is one of the base class's own names, as in `keeps_rest: bool = True`."""
    return any(hasattr(base, name) for base in cls.__mro__ if Parametrised in base.__bases__)

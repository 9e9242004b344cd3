"""The shortcut behind the fast screen: a whole sample summarised by two totals."""

from typing import Any, NoReturn

import numpy as np

from perturbkit.perturbations.base import Perturbation
from perturbkit.simplex import Array

#: Everything that the engine asks a perturbation about its samples.
_METHODS = ("totals", "endpoint", "speed", "statistic", "phi", "defined", "moving", "at_start")


def collapse(
    effect: Perturbation, inside: Array, outside: Array, n_parts: int
) -> tuple[Perturbation, Array]:
    """The same effect on at most four parts, given the totals in and outside its focus.

    An effect with `keeps_rest` and `share_only` cannot tell the difference. A block of several
    parts keeps a second, empty one, because an empty block of one part has a path and an empty
    block of two has none.
    """
    focus = effect.focus()
    width = min(len(focus), 2)
    z = np.zeros((len(inside), width + min(n_parts - len(focus), 2)), order="F")
    z[:, 0], z[:, width] = inside, outside
    return effect.renumbered(lambda j: min(focus.index(j), 1) if j in focus else width), z


def reads_only_share(effect: Perturbation) -> bool:
    """Whether the author's methods run when they can see nothing but the screened share.

    They are given a part that cannot be told from any other, and samples that answer only
    `z[:, part]`, `self.totals(z)` and `len(z)`. A method that asks for more raises an error.
    No check on real rows could show this, short of trying every part on every sample.
    """
    written = [name for name in _METHODS if _is_the_authors(getattr(effect, name, None))]
    part, share = _Unknown(), np.linspace(0, 1, 9)
    try:
        named = [name for name, value in effect.named_parts().items() if value is not None]
        blind = effect.replace(**dict.fromkeys(named, part))
        vars(blind)["totals"] = lambda z: (1 - share, share)
        with np.errstate(all="ignore"):
            for name in written:
                getattr(type(blind), name)(blind, _OneColumn(part, share))
    except Exception:
        return False
    return True


def _is_the_authors(method: Any) -> bool:
    return method is not None and not method.__module__.startswith(f"{__package__}.")


class _Unknown:
    """A value that can be passed around, and not looked at."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("This value is hidden.")

    __eq__ = __hash__ = __bool__ = __repr__ = __array__ = _refuse


class _OneColumn(_Unknown):
    """Samples that show one part's share, and how many they are."""

    def __init__(self, part: _Unknown, share: Array) -> None:
        self._part, self._share = part, share
        self.shape = len(share), _Unknown()

    def __len__(self) -> int:
        return len(self._share)

    def __getitem__(self, key: Any) -> Array:
        rows, column = key
        return self._share[rows] if column is self._part else self._refuse()

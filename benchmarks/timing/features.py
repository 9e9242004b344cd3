"""Each feature as a call and as a command, and what it is timed beside."""

import itertools
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import peers
from studies import Study, days, microbes

import perturbkit as pk
from perturbkit.testing import check_perturbation

#: A small and a large study of each kind, as samples and parts.
SIZES = {microbes: [(160, 40), (1500, 200)], days: [(300, 4), (20_000, 8)]}
DRAWS = 3
#: A check of the laws would reuse the samples of a seed that it has seen.
_SEEDS = itertools.count()


@dataclass(frozen=True)
class Peer:
    """A function from `peers`. One that does a fraction of the job has its time scaled up."""

    name: str
    run: Callable[..., object]
    scale: Callable[[pd.DataFrame], float] = lambda table: 1.0
    #: What such a peer's script imports, which takes no longer for the whole job.
    imports: str | None = None


@dataclass(frozen=True)
class Feature:
    """`line` is the command, with the study as `s`. A feature with no peer is set beside another.

    `target` is the least peer time over ours.
    """

    call: Callable[[Study], object]
    line: str
    peer: Peer | str
    target: float | None = 2
    simulate: Callable[[int, int, Path], Study] = microbes

    def prepare(self, study: Study) -> list[str]:
        """Write the files that the feature reads, and give its command's arguments."""
        return self.line.format(s=study).split()


def _screen(s: Study, outcome: object = None, **options: object) -> object:
    """All three answers, as the command gives them."""
    outcome = s.metadata["outcome"] if outcome is None else outcome
    return pk.screen(s.table, outcome, **options).tables()


def _design(call: Callable[[Study], object], options: str) -> Feature:
    return Feature(call, f"screen {{s.files}} {options} --output out.csv", "screen", target=1 / 2)


_FOREST = "a forest from skops"
_ONE_PART = "{s.files} --outcome outcome --effect cfi_mult --part activity0"
FEATURES = {
    "screen": Feature(
        _screen,
        "screen {s.files} --outcome outcome --group none --output out.csv",
        Peer("DoubleML, ridge", peers.screen, peers.screen_scale, "doubleml"),
    ),
    "weights": _design(
        lambda s: _screen(s, weights=s.metadata["weight"]),
        "--outcome outcome --weight weight --group none",
    ),
    "within": _design(
        lambda s: _screen(s, within=s.metadata["household"]), "--outcome outcome --within household"
    ),
    "odds": _design(
        lambda s: _screen(s, s.metadata["status"], scale="log_odds"),
        "--outcome status --scale log_odds --group none",
    ),
    "ordered": _design(
        lambda s: _screen(s, s.metadata["grade"]),
        "--outcome grade --order low,middle,high --group none",
    ),
    "levels": _design(
        lambda s: _screen(s, s.metadata["grade"].astype(str)), "--outcome grade --group none"
    ),
    "survival": _design(
        lambda s: _screen(s, pk.Survival(s.metadata["days"], s.metadata["died"])),
        "--time days --event died --group none",
    ),
    "subgroups": _design(
        lambda s: _screen(s, subgroups=s.metadata["cohort"]),
        "--outcome outcome --subgroup cohort --pool --group none",
    ),
    "differential": Feature(
        lambda s: pk.differential(s.table, s.metadata["status"]).to_frame(),
        "differential {s.files} --exposure status --group none --output out.csv",
        Peer("scikit-bio's ancombc", peers.differential),
    ),
    "estimate": Feature(
        lambda s: pk.estimate(
            s.table, s.metadata["outcome"], "cfi_mult", part="activity0", learner="ridge"
        ).to_frame(),
        f"estimate {_ONE_PART} --learner ridge --output out.csv",
        Peer("DoubleML, the same learner", peers.estimate),
        target=1,
        simulate=days,
    ),
    "dose": Feature(
        lambda s: pk.dose_response(
            s.table, s.metadata["outcome"], "cfi_mult", part="activity0"
        ).to_frame(),
        f"dose {_ONE_PART} --output out.csv",
        "estimate",
        target=None,
        simulate=days,
    ),
    "reallocate": Feature(
        lambda s: pk.reallocate(s.table, s.metadata["outcome"], peers.MINUTES).to_frame(),
        f"reallocate {{s.files}} --outcome outcome --amount {peers.MINUTES} --output out.csv",
        Peer("statsmodels on log-ratios", peers.reallocate),
        simulate=days,
    ),
    "pool": Feature(
        lambda s: pk.pool([s.folder / name for name in s.cohorts.split()]),
        "pool {s.cohorts} --output out.csv",
        Peer("statsmodels", peers.pool),
    ),
    "report": Feature(
        lambda s: pk.load(s.folder / s.result).to_html(s.folder / "out.html"),
        "report {s.result} --output out.html",
        "screen",
        target=1,
    ),
    "calibrate": Feature(
        lambda s: pk.calibrate(s.table, draws=DRAWS).to_frame(),
        f"calibrate {{s.files}} --draws {DRAWS} --group none --output out.csv",
        "screen",
        target=None,
    ),
    "lasso": Feature(
        lambda s: pk.baseline(s.table, s.metadata["outcome"], "log_contrast_l1").to_frame(),
        "baseline {s.files} --outcome outcome --method log_contrast_l1 --group none",
        Peer("scikit-learn's LassoCV, unconstrained", peers.lasso),
        target=1 / 2,
    ),
    "check": Feature(
        lambda s: check_perturbation("cdi_gini", s.table.shape[1], seed=next(_SEEDS)),
        "check cdi_gini --n-parts {s.table.shape[1]}",
        # 50 samples of our 200.
        Peer("the same laws, one hypothesis example at a time", peers.check, lambda _: 4, "solver"),
        simulate=days,
    ),
    "train": Feature(
        lambda s: pk.train(s.table, s.metadata["status"], folds=3).save(s.folder / "out.skops"),
        "train {s.files} --outcome status --folds 3 --group none --output out.skops",
        # Three fits on two thirds of the samples, and one on all.
        Peer("mAML, three folds and a fit", peers.train, lambda _: 3, "perturbkit.learn.maml"),
    ),
    "predict": Feature(
        lambda s: pk.load_model(s.folder / s.model).predict(s.table),
        "predict {s.table_file} --model {s.model} --output out.csv",
        Peer(_FOREST, peers.predict),
    ),
    "explain": Feature(
        lambda s: pk.explain(pk.load_model(s.folder / s.model), s.table, "cke", top=None),
        "explain {s.table_file} --model {s.model} --effect cke --top {s.table.shape[1]}",
        Peer(f"permutation_importance of {_FOREST}", peers.explain),
    ),
}


def at_both_sizes(scratch: Path, names: Collection[str]) -> Iterator[tuple[str, Feature, Study]]:
    """These features, or else all, with their small study, and then with their large one."""
    for size in range(2):
        studies = {}
        for simulate, sizes in SIZES.items():
            folder = scratch / f"{simulate.__name__}{size}"
            folder.mkdir()
            studies[simulate] = simulate(*sizes[size], folder)
        for name in names or FEATURES:
            yield name, FEATURES[name], studies[FEATURES[name].simulate]

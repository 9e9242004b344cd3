"""How often the check for repeated samples stops a study, with and without repeats.

    python benchmarks/repeat_check.py [STUDIES]

The independent studies are made to tempt it: the composition and the outcome both follow age,
which the metadata has in years and as text, and the metadata also has the outcome rounded, a
coarse measure of the composition, and columns of noise with many small levels.
"""

import sys

import numpy as np
import pandas as pd
from scipy import sparse

from perturbkit.study.repeats import strongest_marker


def stops(generator: np.random.Generator, n: int, d: int, visits: int) -> bool:
    """Simulate n samples of d parts. Half of the variance of a person's visits is their own."""
    person = np.arange(n) // visits

    def noise(*shape: int) -> np.ndarray:
        lasting, passing = generator.normal(size=(2, n, *shape))
        return (lasting[person] + passing) / np.sqrt(2)

    age = generator.integers(18, 70, n)[person]
    trend = (age - 44) / 15 * generator.choice([0, 1, 2])
    logs = generator.normal(size=d) * 1.5 + noise(d)
    logs += np.outer(trend, generator.normal(size=d)) + np.outer(noise(), generator.normal(size=d))
    shares = np.exp(logs) / np.exp(logs).sum(axis=1, keepdims=True)
    counts = generator.multinomial(generator.lognormal(8, 0.6, n).astype(int), shares)
    y = trend + generator.choice([0, 1]) * logs[:, 0] + noise()
    metadata = {
        "person": person,
        "age": age,
        "age as text": [f"age {years}" for years in age],
        "outcome, rounded": np.round(3 * y),
        "first part, rounded": np.round(3 * logs[:, 0]),
        **{f"noise {k}": generator.integers(n // (2 + k), size=n) for k in range(5)},
    }
    outcome = y if generator.random() < 0.5 else (y > np.median(y)).astype(float)
    columns = {name: pd.Series(values) for name, values in metadata.items()}
    return strongest_marker(sparse.csr_array(counts * 1.0), outcome[None], columns) is not None


if __name__ == "__main__":
    studies, generator = int(sys.argv[1]) if sys.argv[1:] else 100, np.random.default_rng(0)
    print("samples parts  stopped with 1, 2 and 5 visits")
    for n in (60, 200, 1000):
        for d in (4, 100):
            rates = [
                np.mean([stops(generator, n, d, visits) for _ in range(count)])
                for visits, count in [(1, studies), (2, studies // 4), (5, studies // 4)]
            ]
            print(f"{n:7} {d:5} ", *(f"{rate:5.0%}" for rate in rates))

"""How often the 95% intervals from test images hold the true value, in simulated studies.

python benchmarks/coverage.py [STUDIES]
"""

import sys

import numpy as np

from ltssl.leaderboard.uncertainty import estimate

# Each class's patients and true recall, and the images of a patient.
DESIGNS = {
    "One class of 3 images, recall 30%": ([3], [0.3], 1),
    "One class of 3 images, recall 70%": ([3], [0.7], 1),
    "One class of 3 images, recall 95%": ([3], [0.95], 1),
    "Classes of 200, 30 and 3 images": ([200, 30, 3], [0.95, 0.7, 0.7], 1),
    "30 classes of 1 or 2 images": ([1, 2] * 15, np.linspace(0.1, 0.9, 30), 1),
    "100 classes of 30 images": ([30] * 100, np.linspace(0.2, 0.9, 100), 1),
    "One class of 3 patients with 8 images each": ([3], [0.7], 8),
    "Classes of 40, 12 and 4 patients with 8 images each": ([40, 12, 4], [0.9, 0.6, 0.4], 8),
    "10 classes of 30 patients with 8 images each": ([30] * 10, np.linspace(0.3, 0.9, 10), 8),
}


def coverage(patients, recalls, images, studies, change=False, grouped=True):
    """The share of studies that are covered, and the mean width. In a change, a fifth of the misses go."""
    rng, recalls = np.random.default_rng(0), np.asarray(recalls)
    of_patient = np.repeat(np.arange(len(patients)), patients)
    groups = np.repeat(np.arange(len(of_patient)), images)
    truth = 100 * np.mean(0.2 * (1 - recalls) if change else recalls)

    def outcomes(chances):  # two images of one patient correlate by a half
        return rng.random(len(groups)) < rng.beta(chances[of_patient], 1 - chances[of_patient])[groups]

    found = []
    for _ in range(studies):
        values = outcomes(recalls)
        if change:  # on half of the images the two models agree, and on the rest they are independent
            other = outcomes(recalls + 0.4 * (1 - recalls))
            values = (other.astype(int) - values) * (rng.random(len(of_patient)) < 0.5)[groups]
        units = groups if grouped else np.arange(len(groups))
        found.append(estimate(values.astype(float), of_patient[groups], units, change))
    return np.mean([e.low <= truth <= e.high for e in found]), np.mean([e.high - e.low for e in found])


if __name__ == "__main__":
    studies = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    print("| Test set | Score | Paired change | Score, if groups were ignored |\n|---|---|---|---|")
    for name, design in DESIGNS.items():
        cells = [coverage(*design, studies), coverage(*design, studies, change=True)]
        cells += [coverage(*design, studies, grouped=False)] if design[2] > 1 else []
        shown = [f"{share:.1%} ({width:.0f} wide)" for share, width in cells]
        print(f"| {name} | {' | '.join([*shown, ''][:3])} |")

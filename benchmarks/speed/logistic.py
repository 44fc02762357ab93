"""The logistic protocol's search beside scikit-learn, which fits the same strengths one by one.

python benchmarks/speed/logistic.py [--images 50000] [--device cuda] [--alone] [--limit SECONDS]
"""

import argparse
import time
import warnings
from math import inf

import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from ltssl.evaluation.regression import PUBLISHED, fit_logistic

WIDTH, CLASSES, TESTED = 384, 100, 10_000


def made_up(count: int) -> tuple[Tensor, Tensor]:
    """Features like a network's: correlated, off centre, and with families of similar classes."""
    torch.manual_seed(0)
    labels = torch.randperm(count) % CLASSES
    centres = torch.randn(CLASSES // 5, WIDTH).repeat(5, 1) * 0.3 + torch.randn(CLASSES, WIDTH) * 0.2
    noise = torch.randn(count, WIDTH) * (0.6 + torch.rand(count, 1))
    mixing = torch.linalg.qr(torch.randn(WIDTH, WIDTH)).Q * 12 / torch.arange(1, WIDTH + 1)[:, None] ** 0.5
    return (centres[labels] + noise) @ mixing + torch.randn(WIDTH), labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=50_000)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--alone", action="store_true", help="leave scikit-learn out")
    parser.add_argument("--limit", type=float, default=inf, help="start no further fit after these seconds")
    args = parser.parse_args()
    (x, queries), (y, truth) = (
        values.split([args.images, TESTED]) for values in made_up(args.images + TESTED)
    )
    clock = time.process_time if args.device.type == "cpu" else time.perf_counter

    started = clock()
    fitted = fit_logistic(x, y, CLASSES, device=args.device)
    accuracy = (fitted.head(queries.double()).argmax(1) == truth).double().mean()
    print(f"ltssl: {clock() - started:.1f} s, C = {fitted.strength:.3g}, accuracy {accuracy:.2%}", flush=True)
    if args.alone:
        return

    def fit(strength: float, rows: slice) -> LogisticRegression:
        with warnings.catch_warnings(action="ignore"):
            return LogisticRegression(C=strength, max_iter=1000).fit(x[rows].numpy(), y[rows].numpy())

    started, tenth, scores = time.process_time(), args.images // 10, {}
    for strength in PUBLISHED:
        scores[strength] = fit(strength, slice(tenth, None)).score(x[:tenth].numpy(), y[:tenth].numpy())
        spent = time.process_time() - started
        print(f"  C = {strength:.3g}: {scores[strength]:.2%} held out, after {spent:.0f} s", flush=True)
        if spent > args.limit:
            break
    best = max(scores, key=scores.__getitem__)
    accuracy = fit(best, slice(None)).score(queries.numpy(), truth.numpy())
    print(
        f"scikit-learn, {len(scores)} of {len(PUBLISHED)} strengths: {time.process_time() - started:.1f} s, "
        f"C = {best:.3g}, accuracy {accuracy:.2%}"
    )


if __name__ == "__main__":
    main()

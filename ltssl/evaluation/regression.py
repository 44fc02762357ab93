"""L2 logistic regression on plain tensors, and the search for its strength.

It minimises C × the summed cross-entropy + ½‖W‖², with a free bias, as scikit-learn does.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ltssl.device.cards import free_memory
from ltssl.evaluation.lbfgs import Point, Precondition, minimise
from ltssl.logs import log, progress_bar

PUBLISHED = tuple(np.logspace(-6, 5, 45).tolist())  # DINOv2's values of C
_MANY = 20_000  # labels, from which a tenth is enough to choose on. Fewer get five folds
_NEVER = -1e30  # the logit of a class with no label
_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Fitted:
    """`head` maps features to logits, on the CPU. `held_out` is the score that chose C, if one did."""

    head: nn.Linear
    strength: float
    held_out: float | None = None


def fit_logistic(
    features: Tensor,
    labels: Tensor,
    classes: int,
    *,
    strengths: Sequence[float] = PUBLISHED,
    adjust: bool = True,
    groups: np.ndarray | None = None,
    seed: int = 0,
    iterations: int = 1000,
    device: torch.device = _CPU,
) -> Fitted:
    """The classifier of the C among `strengths` that scores best on held-out labels, refitted to all.

    With `adjust`, the log prior is taken out of the logits and the score is the class mean. After a search,
    the logits are scaled so that their softmax suits the held-out labels, which changes no prediction.
    """
    present, labels = labels.unique(return_inverse=True)
    problem = _Problem(features, labels, device, iterations)
    held = _held_out(labels, groups, seed) if len(strengths) > 1 else None
    if held is not None and held.any():
        strength, start, score, scale = _search(problem, held, sorted(strengths), adjust)
    else:  # with one image in every class, take what suits features of this spread
        strength = min(strengths, key=lambda c: abs(np.log(c * problem.spread / 100)))
        start, score, scale = problem.zeros(1), None, 1.0
    whole = _Fits(problem, torch.ones(len(labels), 1), torch.float64)
    solution, converged = whole.solve(strength, Point(start.double()), 1e-12, floor=1e-6)
    if not converged:
        log.warning(f"Logistic regression had not converged after {iterations:,} iterations.")
    weight, bias = problem.for_raw_features(solution.place[:, 0].cpu())
    bias += 0 if adjust else whole.log_prior[0].cpu()
    head = nn.utils.skip_init(nn.Linear, features.shape[1], classes, dtype=torch.float64).requires_grad_(
        False
    )
    head.weight.zero_()[present] = scale * weight
    head.bias.fill_(_NEVER)[present] = scale * bias
    return Fitted(head, strength, score)


class _Problem:
    """The features, centred and turned to their principal axes, with a last column of ones.

    That leaves the solution as it is, and makes the Hessian nearly diagonal.
    """

    def __init__(self, features: Tensor, labels: Tensor, device: torch.device, iterations: int) -> None:
        self.labels, self.classes = labels.to(device), int(labels.max()) + 1
        self.device, self.iterations = device, iterations
        blocks = features.split(8192)
        self.mean = sum(block.double().sum(0) for block in blocks).to(device) / len(features)  # type: ignore[union-attr]

        def centred() -> Iterator[Tensor]:
            return (block.to(device).double() - self.mean for block in blocks)

        covariance = cast(Tensor, sum(block.T @ block for block in centred())) / len(features)
        self.spread = max(float(covariance.trace()), 1e-12)
        # This leaves the axes as they are. Without it, LAPACK can fail on many constant features.
        covariance.diagonal().add_(self.spread / len(covariance))
        self.axes = torch.linalg.eigh(covariance).eigenvectors[:, -len(features) :]
        fits = device.type != "cuda" or features.nbytes < free_memory(device) / 3
        self.x = torch.ones(len(features), self.axes.shape[1] + 1, device=device if fits else _CPU)
        for place, block in zip(self.x.split(8192), centred(), strict=True):
            place[:, :-1] = block @ self.axes

    def zeros(self, fits: int) -> Tensor:
        return torch.zeros(self.x.shape[1], fits, self.classes, device=self.device)

    def for_raw_features(self, solution: Tensor) -> tuple[Tensor, Tensor]:
        weight = (self.axes.cpu() @ solution[:-1]).T
        return weight, solution[-1] - weight @ self.mean.cpu()


class _Fits:
    """Several fits as one, each to the rows in its column of `used` [n, F]. A solution is [D + 1, F, K].

    The log prior is a fixed part of the logits, so a solution gives those that are adjusted for it.
    """

    def __init__(self, problem: _Problem, used: Tensor, dtype: torch.dtype) -> None:
        self.problem, self.dtype, self.used = problem, dtype, used.to(problem.device, dtype)
        counts = self.used.new_zeros(problem.classes, used.shape[1]).index_add_(0, problem.labels, self.used)
        self.log_prior, self.count = (counts / counts.sum(0)).log().T, float(counts.sum())
        room = 2**18 if problem.device.type == "cpu" else 2**26  # logits at once
        self.block = min(max(room // self.log_prior.numel(), 512), 65_536)

    def solve(
        self, strength: float, start: Point, tolerance: float, floor: float, guess: Tensor | None = None
    ) -> tuple[Point, bool]:
        """Minimise to within `tolerance` of the mean loss, or of `floor` if that is larger."""
        objective = partial(self._objective, 1 / strength)
        return minimise(
            objective, start, lambda loss: tolerance * max(loss, floor), self.problem.iterations, guess
        )

    def logits(self, solution: Tensor, held: Tensor) -> Tensor:
        """Score each `held` row by the fit that did not use it, in the order of `held.T.nonzero()`."""
        x = self.problem.x
        return torch.cat([x[rows].to(solution) @ solution[:, fit] for fit, rows in enumerate(held.T)])

    def _objective(
        self, decay: float, solution: Tensor, curved: bool
    ) -> tuple[float, Tensor, Precondition | None]:
        gradient = decay * solution
        gradient[-1] = 0
        loss = (gradient * solution).sum(dtype=torch.float64) / 2
        sums, squares = torch.zeros_like(solution), torch.zeros_like(solution)
        rows = (values.split(self.block) for values in (self.problem.x, self.problem.labels, self.used))
        for x, labels, used in zip(*rows, strict=True):
            x, truth = x.to(solution), labels[:, None, None].expand(-1, used.shape[1], 1)
            logits = torch.addmm(self.log_prior.flatten(), x, solution.flatten(1))
            logs = logits.view(len(x), *self.log_prior.shape).log_softmax(2)
            loss -= (logs.gather(2, truth)[..., 0] * used).sum(dtype=torch.float64)
            chances = logs.clamp_(min=-40).exp_().mul_(used[..., None])  # denormals would be slow
            if curved:
                curvature = (chances * (1 - chances)).flatten(1)
                sums.flatten(1).addmm_(x.T, curvature)
                squares.flatten(1).addmm_(x.square().T, curvature)
            gradient.flatten(1).addmm_(x.T, chances.scatter_add_(2, truth, -used[..., None]).flatten(1))
        precondition = _inverse_hessian(sums, squares, decay, self.count) if curved else None
        return float(loss) / self.count, gradient / self.count, precondition


def _inverse_hessian(sums: Tensor, squares: Tensor, decay: float, count: float) -> Precondition:
    """Approximate the inverse Hessian: diagonal, once each class centres the rows that it is unsure of."""
    total = sums[-1:] + min(decay, 1)
    centres = sums[:-1] / total
    scale = count / torch.cat([(squares[:-1] - centres * sums[:-1]).clamp(min=0) + decay, total])
    shares = scale / scale.sum(2, keepdim=True)

    def times(direction: Tensor) -> Tensor:
        # Adding one number to every class's logit changes nothing, so steps keep their sum at zero.
        step = direction - (shares * direction).sum(2, keepdim=True)
        step[:-1] -= centres * step[-1]
        step *= scale
        step[-1] -= (centres * step[:-1]).sum(0)
        return step - shares * step.sum(2, keepdim=True)

    return times


def _held_out(labels: Tensor, groups: np.ndarray | None, seed: int) -> Tensor:
    """Which rows [n, F] each fit leaves out: whole groups, evenly of each class, and never a whole class."""
    parts, fits = (10, 1) if len(labels) >= _MANY else (5, 5)
    members = np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]
    # The groups are dealt out in turn, in the order of the rarest class in each.
    rarity, rarest = labels.bincount().argsort(stable=True).argsort(), np.full(members.max() + 1, len(labels))
    np.minimum.at(rarest, members, rarity[labels].numpy())
    order = np.lexsort([np.random.default_rng(seed).random(len(rarest)), rarest])
    held = torch.as_tensor(order.argsort()[members] % parts)[:, None] == torch.arange(fits)
    left = torch.zeros(len(rarity), fits).index_add_(0, labels, (~held).float())
    return held & (left[labels] > 0)


def _search(
    problem: _Problem, held: Tensor, strengths: list[float], adjust: bool
) -> tuple[float, Tensor, float, float]:
    """The best C, a start for its refit, its score in percent, and the scale of its logits."""
    fits = _Fits(problem, ~held, torch.float32 if problem.device.type == "cpu" else torch.float64)
    fit, rows = held.T.nonzero().to(problem.device).unbind(1)
    truth = problem.labels[rows]
    weights = 1 / truth.bincount()[truth].double() if adjust else torch.ones_like(truth).double()
    weights /= weights.sum()
    before = found = Point(problem.zeros(held.shape[1]).to(fits.dtype))
    best = None
    with progress_bar(len(strengths), "Logistic regression") as bar:
        for strength in strengths:
            # The solution moves smoothly with log C, so the last two point at the next. Once the labels are
            # separated they point anywhere, which shows in a loss above the last: a larger C only lowers it.
            before, found = found, fits.solve(strength, found, 1e-4, 0.05, 2 * found.place - before.place)[0]
            logits = fits.logits(found.place, held) + (0 if adjust else fits.log_prior[fit])
            score = round(100 * float(weights @ (logits.argmax(1) == truth).double()), 9)
            merit = score, -float(weights @ F.cross_entropy(logits, truth, reduction="none").double())
            if best is None or merit > best[0]:
                best = merit, strength, found.place, logits
            bar.update()
    assert best is not None
    (score, _), strength, solution, logits = best
    return strength, solution.mean(1, keepdim=True), score, _temperature(logits, truth, weights)


def _temperature(logits: Tensor, truth: Tensor, weights: Tensor) -> float:
    """The factor of the logits with the least held-out loss. As in Platt's scaling, no label is certain."""
    from scipy.optimize import minimize_scalar

    unit, doubt = float(logits.std(1, correction=0).mean()) or 1, 1 / (len(truth) + 2)

    def loss(power: float) -> float:
        scaled = logits * (10**power / unit)
        return float(
            weights @ F.cross_entropy(scaled, truth, reduction="none", label_smoothing=doubt).double()
        )

    return 10 ** minimize_scalar(loss, bounds=(-2, 2), options={"xatol": 1e-2}).x / unit

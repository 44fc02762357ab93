"""L-BFGS with a preconditioner, which torch's and SciPy's do not take."""

from collections import deque
from collections.abc import Callable
from math import inf
from typing import NamedTuple

from torch import Tensor

_MEMORY = 10
_REFRESH = 15  # iterations between two estimates of the curvature
_ROUNDING = 1e-6  # of the loss, in float32

Precondition = Callable[[Tensor], Tensor]
# The loss and its gradient at a point and, if asked, what multiplies by an estimate of the inverse Hessian.
Objective = Callable[[Tensor, bool], tuple[float, Tensor, Precondition | None]]


class Point(NamedTuple):
    place: Tensor
    loss: float = inf  # or a bound on it


def minimise(
    objective: Objective,
    start: Point,
    enough: Callable[[float], float],
    iterations: int,
    guess: Tensor | None = None,
) -> tuple[Point, bool]:
    """The minimum of a convex function, and whether it was reached within `iterations`.

    It is reached once a further step promises to lower the loss by less than `enough(loss)`. The search
    begins at `guess` unless that is worse than `start`.
    """
    point = start.place if guess is None else guess
    loss, gradient, precondition = objective(point, True)
    if guess is not None and loss > start.loss:
        point = start.place
        loss, gradient, precondition = objective(point, True)
    pairs: deque[tuple[Tensor, Tensor, float]] = deque(maxlen=_MEMORY)
    for iteration in range(1, iterations + 1):
        assert precondition is not None
        step = _direction(gradient, pairs, precondition)
        if (promised := -float(_dot(step, gradient))) <= enough(loss):
            last = objective(point + step, False)[0]  # where the loss is nearly flat, even this can overshoot
            return Point(point + step, last) if last <= loss + enough(loss) else Point(point, loss), True
        while (found := objective(point + step, iteration % _REFRESH == 0))[0] > loss - 1e-4 * promised:
            if promised < _ROUNDING * enough(loss):
                return Point(point, loss), True
            step, promised = step / 4, promised / 4
        change = found[1] - gradient
        if (curvature := float(_dot(step, change))) > 0:
            pairs.append((step, change, curvature))
        point, loss, gradient, precondition = point + step, found[0], found[1], found[2] or precondition
    return Point(point, loss), False


def _direction(
    gradient: Tensor, pairs: deque[tuple[Tensor, Tensor, float]], precondition: Precondition
) -> Tensor:
    """Every number here stays a tensor, so that a GPU is never waited for."""
    direction, shares = -gradient, []
    for step, change, curvature in reversed(pairs):
        shares.append(_dot(step, direction) / curvature)
        direction.addcmul_(change, shares[-1], value=-1)
    direction = precondition(direction)
    if pairs:
        _, change, curvature = pairs[-1]
        direction *= curvature / _dot(change, precondition(change))
    for step, change, curvature in pairs:
        direction.addcmul_(step, shares.pop() - _dot(change, direction) / curvature)
    return direction


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return a.flatten() @ b.flatten()

"""Logistic regression by Newton's method, with its penalty chosen on the rows that it is given.

It is written here because the libraries are slower, and `preset=best` needs up to 35 fits a trial.
On one core it takes 4 ms for iris and 46 ms for digits, where torch's L-BFGS takes 20 and 100 ms
(they are level at 26,000 rows), and importing scikit-learn takes 740 ms.
"""

import math

import numpy as np

_PENALTIES = (1000.0, 100.0, 10.0, 1.0, 0.1, 0.01)


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))


def logistic(z: np.ndarray, y: np.ndarray, row_weights: np.ndarray, classes: int) -> np.ndarray:
    """Lower the penalty while a quarter of each class, held out, gains by it. Then refit."""
    held_out = np.zeros(len(y), dtype=bool)
    held_out[np.argsort(y, kind="stable")[3::4]] = True
    counts = np.equal.outer(y, np.arange(classes)) * row_weights
    inner = z[~held_out], counts[~held_out]
    best, chosen, weights = math.inf, 1.0, np.zeros((z.shape[1], classes))
    for penalty in _PENALTIES if held_out.any() else ():
        candidate = _newton(*inner, penalty, weights)
        loss = -_total(log_softmax(z[held_out] @ candidate), counts[held_out])
        if loss >= best:
            break
        best, chosen, weights = loss, penalty, candidate
    return _newton(z, counts, chosen, weights)


def _total(log_probabilities: np.ndarray, counts: np.ndarray) -> float:
    return (log_probabilities * counts)[counts > 0].sum()


def _newton(z: np.ndarray, counts: np.ndarray, penalty: float, weights: np.ndarray) -> np.ndarray:
    """Minimise cross-entropy plus half the penalty times the squared weights, from `weights`.

    `counts` [rows, classes] hold each row's weight under its class.
    """
    row_weights = counts.sum(1, keepdims=True)
    penalties = np.full((z.shape[1], 1), penalty)
    penalties[0] = 1e-3  # only enough to keep the intercept of a class without rows finite

    def evaluate(at: np.ndarray) -> tuple[float, np.ndarray]:
        log_probabilities = log_softmax(z @ at)
        cost = (penalties * at**2).sum() / 2 - _total(log_probabilities, counts)
        return cost, np.exp(log_probabilities)

    cost, probabilities = evaluate(weights)
    for _ in range(20):
        descent = z.T @ (counts - row_weights * probabilities) - penalties * weights
        step = _newton_step(z * np.sqrt(row_weights), probabilities, penalties, descent)
        if np.vdot(step, descent) <= 1e-4 * cost:
            break
        while (tried := evaluate(weights + step))[0] > cost:
            step /= 2
        weights, (cost, probabilities) = weights + step, tried
    return weights


def _newton_step(
    z: np.ndarray, probabilities: np.ndarray, penalties: np.ndarray, descent: np.ndarray
) -> np.ndarray:
    """Solve Hessian × step = descent roughly, by conjugate gradients, without the Hessian."""
    diagonal = (z**2).T @ (probabilities * (1 - probabilities)) + penalties
    step, residual = np.zeros_like(descent), descent
    direction = residual / diagonal
    size = first_size = np.vdot(residual, direction)
    for _ in range(15):
        if size <= 0.01 * first_size:
            break
        moved = probabilities * (z @ direction)
        curved = moved - probabilities * moved.sum(1, keepdims=True)
        hessian_product = z.T @ curved + penalties * direction
        length = size / np.vdot(direction, hessian_product)
        step, residual = step + length * direction, residual - length * hessian_product
        size, previous = np.vdot(residual, residual / diagonal), size
        direction = residual / diagonal + size / previous * direction
    return step

"""Gradients that vanish or explode, and units that have died."""

from trainkit.evaluation.findings.advice import applicable, finding, scaled_rate
from trainkit.runs.record import Finding, RunRecord
from trainkit.runs.settings import setting

_LAYER_RATIO, _LAYER_RATIO_IF_STALLED = 100, 20
_SATURATING_WEIGHT = 1.5
_HUGE_NORM = 1000
_DEAD_SHARE = 0.6


def gradients(record: RunRecord) -> Finding | None:
    # Dead units stop the gradient too, and are the better explanation when they do.
    return _exploding(record) or _dead_units(record) or _vanishing(record)


def _exploding(record: RunRecord) -> Finding | None:
    norms = [(norm, row["epoch"]) for row in record.history if (norm := row.get("grad_norm"))]
    # An unscaled target has large gradients from the start, so only growth counts there.
    scaled = setting(record, "data.scaling") != "none"
    if not norms or setting(record, "trainer.gradient_clip_val"):
        return None
    peak, epoch = max(norms)
    if peak < _HUGE_NORM * (1 if scaled else max(1, norms[0][0])):
        return None
    message = f"Gradients explode: their norm reached {peak:.3g} in epoch {epoch}."
    changes = {"trainer.gradient_clip_val": 1.0}
    # Adam and its kin divide a step by the gradient's size, so clipping alone hardly shortens it.
    if setting(record, "optim._target_") != "torch.optim.SGD":
        changes |= scaled_rate(record, 0.1)
    return finding("gradients", message, changes)


def _dead_units(record: RunRecord) -> Finding | None:
    shares = record.evidence.get("dead_units") or {"": 0.0}
    layer = max(shares, key=shares.__getitem__)
    if shares[layer] < _DEAD_SHARE:
        return None
    message = (
        f'{shares[layer]:.0%} of the units of layer "{layer}" are dead: they give the same output '
        "for every row. Steps that are too large do this."
    )
    changes: dict[str, float | str] = {**scaled_rate(record, 0.1)}
    if setting(record, "model.activation") == "relu":
        changes["model.activation"] = "gelu"
    return finding("gradients", message, changes)


def _vanishing(record: RunRecord) -> Finding | None:
    layers = [row for row in record.evidence.get("layers", []) if row["grad_rms"] is not None]
    ratio = _LAYER_RATIO_IF_STALLED if record.verdict and not record.verdict.beats else _LAYER_RATIO
    if len(layers) < 2 or not layers[0]["grad_rms"] * ratio < layers[-1]["grad_rms"]:
        return None
    first, last = layers[0], layers[-1]
    if 3 * (last["weight_rms"] or 0) < (first["weight_rms"] or 0):
        return None  # a last layer that starts at zero passes back little until it has grown
    message = (
        f"Gradients vanish on their way back: their size is {last['grad_rms']:.2g} at "
        f'"{last["name"]}" but {first["grad_rms"]:.2g} at "{first["name"]}".'
    )
    if any((layer["weight_rms"] or 0) > _SATURATING_WEIGHT for layer in layers):
        message += " Large weights have saturated the units, as steps that are too large do."
        return finding("gradients", message, scaled_rate(record, 0.1))
    changes = applicable(record, {"model.init": "kaiming", "model.norm": "layer"})
    return finding("gradients", message, changes or scaled_rate(record, 0.1))

"""An update's four steps, as `trace=true` prints them."""

from typing import Any

from trainkit.common.terminal import paragraph, say


def show_update(update: dict[str, Any]) -> None:
    say(f"  update {update['step']} (epoch {update['epoch']})")
    paragraph(f"1. predictions  {_shown(update['predictions'])}", "    ")
    say(f"    2. loss         {_shown(update['loss'])}")
    paragraph(f"3. gradients    by predictions {_shown(update['prediction_gradients'])}", "    ")
    _show_named(" " * 20, {f"grad_{name}": value for name, value in update["gradients"].items()})
    _show_named("    4. new weights  ", update["weights"])


def _show_named(lead: str, tensors: dict[str, Any]) -> None:
    if all(isinstance(value, float) for value in tensors.values()):
        say(lead + "  ".join(f"{name}={_shown(value)}" for name, value in tensors.items()))
        return
    for number, (name, value) in enumerate(tensors.items()):
        paragraph(f"{name} {_shown(value)}", " " * len(lead) if number else lead)


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        spread = ", ".join(f"{name} {value[name]:.3g}" for name in ("mean", "std", "min", "max"))
        return f"{value['shape']}: {spread}"
    if isinstance(value, list):
        return f"[{', '.join(f'{item:.4g}' for item in value)}]"
    return f"{value:.6f}" if 1e-4 <= abs(value) < 1e6 or value == 0 else f"{value:.3e}"

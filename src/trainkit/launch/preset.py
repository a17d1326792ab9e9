"""Applying `preset=best`. Each kind of input chooses its own recipe, in inputs/KIND/preset.py."""

from collections.abc import Callable, Collection
from typing import Any

from trainkit.common.errors import UserError
from trainkit.config.composer import Composer, choices_of
from trainkit.config.nested import flatten, with_value
from trainkit.config.overrides import Override, last_of_each
from trainkit.inputs.settings import DataConfig

_SET_BY_RECIPES = ("model", "optim", "schedule")


def compose_best(
    composer: Composer,
    overrides: list[Override],
    swept: Collection[str],
    data_settings: Callable[[dict[str, Any]], DataConfig],
) -> dict[str, Any]:
    """The config with the recipe that suits the data. The user's overrides win over it."""
    from trainkit.inputs.kinds import choose_recipe  # other configs are checked without NumPy

    if varied := {"data.path", "data.target", "data.objective"}.intersection(swept):
        raise UserError(f"preset=best follows from the data, so {varied.pop()} cannot be swept.")
    # The recipe may bring another model, so until it is known only the data's settings are read.
    about_data = [o for o in overrides if o.key.partition(".")[0] not in _SET_BY_RECIPES]
    recipe = choose_recipe(data_settings(composer.compose(about_data)))
    preset = Override("preset", (recipe.option,))
    composed = composer.compose(last_of_each([*overrides, preset]))
    if named := [o for o in overrides if o.key in _SET_BY_RECIPES and not o.deletes]:
        # A recipe's settings are for its own parts, so another part keeps those of its file.
        usual = choices_of(composer.compose(last_of_each([*about_data, preset])))
        plain = composer.compose(overrides)
        composed |= {o.key: plain[o.key] for o in named if o.values[0] not in (usual[o.key], None)}
    flat = flatten(composed)
    for key, value in recipe.derived.items():
        if flat.get(key) == "auto":
            composed = with_value(composed, key, value)
    return composed

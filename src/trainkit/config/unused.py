"""Refusing the `data.*` settings that this kind of input would ignore.

Only new commands are checked. A stored config may hold such a setting, and must still resume.
"""

from trainkit.common.errors import UserError
from trainkit.inputs.images.settings import ImageSettings
from trainkit.inputs.series.settings import SeriesSettings
from trainkit.inputs.settings import SOURCES, CommonSettings, DataConfig
from trainkit.inputs.table.settings import TableSettings

_NOT_OF_SERIES = {"split", "weight", "text", "guess_text"}
# Each kind's name in a message, and the settings that it reads beside the common ones.
_KINDS: dict[str, tuple[str, set[str]]] = {
    "table": ("a table", {*TableSettings.model_fields}),
    "series": (
        "a series",
        {*TableSettings.model_fields, *SeriesSettings.model_fields} - _NOT_OF_SERIES,
    ),
    "images": ("images", {*ImageSettings.model_fields, "split"}),
    "own": ("a Dataset of your own", set()),
}


def refuse_unused(data: DataConfig) -> None:
    kind, used = _KINDS[SOURCES[data.source]]
    for name, field in DataConfig.model_fields.items():
        is_set = getattr(data, name) != field.get_default(call_default_factory=True)
        if is_set and name not in used and name not in CommonSettings.model_fields:
            users = " or ".join(words for words, names in _KINDS.values() if name in names)
            raise UserError(
                f"data.{name} is a setting for {users}, and this data is {kind}. Leave it out, or "
                "choose another task."
            )
    if not (data.processor or data.backbone):
        raise UserError("data.processor is about a pretrained backbone, and needs data.backbone.")

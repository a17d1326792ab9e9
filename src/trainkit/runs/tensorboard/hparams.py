"""A trial's row in TensorBoard's HParams tab.

No file holds an experiment summary, so the tab finds its columns in every run of the folder. It
opens on five settings and five metrics, and plots only the runs that have them all.
"""

import time
from typing import Any

from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import api_pb2, metadata, plugin_data_pb2

from trainkit.config.nested import flatten
from trainkit.runs.record import RunRecord
from trainkit.targets.metric import LOSS, VALIDATION_LOSS, figure_name

_GROUPS = ("task", "model", "optim", "schedule")
# Every run has these, with this value if its config lacks one.
_USUAL = {
    "seed": 0, "data.seed": 0, "model.hidden": [], "model.dropout": 0, "optim.lr": None,
    "optim.weight_decay": None, "trainer.max_epochs": None, "trainer.gradient_clip_val": None,
    "early_stopping.patience": None,
}  # fmt: skip
# The tab cannot sort or filter a column of mixed types, so where null is a choice, all is text.
_NUMBER_OR_NULL = {
    "trainer.gradient_clip_val", "early_stopping.patience", "data.max_categories",
    "data.image_size", "threads",
}  # fmt: skip


def session_start(record: RunRecord) -> Summary:
    start = plugin_data_pb2.SessionStartInfo(start_time_secs=time.time())
    for key, value in _settings(record).items():
        if type(value) in (int, float) and key not in _NUMBER_OR_NULL:
            start.hparams[key].number_value = value
        else:
            start.hparams[key].string_value = "null" if value is None else str(value)
    return _summary(metadata.SESSION_START_INFO_TAG, session_start_info=start)


def session_end(record: RunRecord) -> Summary:
    failed = record.status in ("diverged", "failed")
    status = api_pb2.STATUS_FAILURE if failed else api_pb2.STATUS_SUCCESS
    end = plugin_data_pb2.SessionEndInfo(status=status, end_time_secs=time.time())
    return _summary(metadata.SESSION_END_INFO_TAG, session_end_info=end)


def final_figures(record: RunRecord) -> Summary:
    """The exported weights' figures, after five that any task has and whose tags sort first."""
    final, summary = record.final, Summary()
    shared = {
        "kept_epoch": record.kept_epoch,
        "gain": record.verdict and record.verdict.gain,
        "train_loss": final.get(LOSS),
        VALIDATION_LOSS.name: final.get(VALIDATION_LOSS.name),
        "val_score": final.get(figure_name("val", record.data.target_kind.score.name)),
    }
    for group, figures in (("compare", shared), ("final", final)):
        for name, value in figures.items():
            if value is not None and record.shows(name):
                summary.value.add(tag=f"{group}/{name}", simple_value=value)
    return summary


def _settings(record: RunRecord) -> dict[str, Any]:
    """The usual settings, and any other that was typed or swept."""
    known = flatten(record.config) | record.choices | record.settings
    typed = [override.partition("=")[0].lstrip("+") for override in record.overrides]
    named = [key for key in (*_GROUPS, *typed, *record.settings) if key in known]
    settings = {key: known.get(key, _USUAL.get(key)) for key in (*_USUAL, *named)}
    settings["data.batch_size"] = record.data.batch_size  # a number, also for "auto" and "full"
    settings |= {"tags": ", ".join(record.tags) or None, "notes": record.notes}
    # Elsewhere null is left blank, which suits a column of any type.
    return {k: value for k, value in settings.items() if value is not None or k in _NUMBER_OR_NULL}


def _summary(tag: str, **info: Any) -> Summary:
    summary = Summary()
    about = metadata.create_summary_metadata(plugin_data_pb2.HParamsPluginData(**info))
    summary.value.add(tag=tag, metadata=about, tensor=metadata.NULL_TENSOR)
    return summary

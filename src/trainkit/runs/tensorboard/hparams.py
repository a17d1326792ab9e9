"""A trial's row in TensorBoard's HParams tab.

No file holds an experiment summary, so the tab finds its columns in every run of the folder. It
opens on five settings and five metrics, and plots only the runs that have them all.
"""

import time
from functools import cache, lru_cache
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import orjson
from pydantic import BaseModel
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import api_pb2, metadata
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

from trainkit.config.components import LossConfig, Part, default_weight_decay
from trainkit.config.nested import flatten
from trainkit.config.schema import Config, EarlyStoppingConfig, TrainerConfig
from trainkit.inputs.settings import DataConfig
from trainkit.runs.record import Figures, RunRecord
from trainkit.runs.tensorboard.curves import data_name
from trainkit.runs.tensorboard.files import event_of
from trainkit.targets.metric import LOSS, VALIDATION_LOSS, figure_name

_KEY = "(key)"  # the group of the five figures that the tab opens on
_NO_SETTINGS = ("out", "overwrite", "logger", "sweep")
_SECTIONS: dict[str, type[BaseModel]] = {
    "": Config, "data": DataConfig, "loss": LossConfig, "trainer": TrainerConfig,
    "early_stopping": EarlyStoppingConfig,
}  # fmt: skip
# In these null is a usual choice, so the column is text. In other columns of numbers it is -1.
_NUMBER_OR_NULL = {
    "trainer.gradient_clip_val", "early_stopping.patience", "data.max_categories",
    "data.image_size", "threads",
}  # fmt: skip
# TensorBoard has no status for a pruned trial, which neither succeeded nor failed.
_STATUSES = {"finished": api_pb2.STATUS_SUCCESS, "pruned": api_pb2.STATUS_UNKNOWN}


def session_start(record: RunRecord) -> Summary:
    """Every setting, since a run that left one alone must compare with a run that changed it."""
    config = {key: value for key, value in record.config.items() if key not in _NO_SETTINGS}
    config["data"] = config["data"] | {"batch_size": record.data.batch_size}
    if (optim := config["optim"]).get("weight_decay") is None:
        decay = default_weight_decay(optim["_target_"]) if optim["_target_"] in Part.typed else -1
        config["optim"] = optim | {"weight_decay": decay}
    monitor = record.monitor.name if record.data.target_kind.is_scored else config.get("monitor")
    labels = {
        "(data)": data_name(record),
        "(monitor)": monitor or "auto",
        "tags": ", ".join(record.tags),
        "notes": record.notes or "",
    }
    parts = [*({key: value} for key, value in config.items()), record.choices, labels]
    # Serialised messages merge when they are joined.
    info = HParamsPluginData.FromString(b"".join(_columns(orjson.dumps(part)) for part in parts))
    info.session_start_info.start_time_secs = time.time()
    return _summary(metadata.SESSION_START_INFO_TAG, info)


@lru_cache(maxsize=1024)
def _columns(settings: bytes) -> bytes:
    """Cached, because most sections are the same in every trial."""
    info = HParamsPluginData()
    for key, value in flatten(orjson.loads(settings)).items():
        is_numeric = _is_numeric(key)
        if is_numeric is None and value in (None, {}):
            continue  # of unknown type, and only a blank suits any column
        cell = info.session_start_info.hparams[key]
        if is_numeric is not False and type(value) in (int, float, NoneType):
            cell.number_value = -1 if value is None else value
        else:
            cell.string_value = "null" if value is None else str(value)
    return info.SerializeToString()


@cache
def _is_numeric(key: str) -> bool | None:
    """The tab cannot sort a column of mixed types, so the schema decides, if it knows the key."""
    section, _, name = key.rpartition(".")
    field = _SECTIONS[section].model_fields.get(name) if section in _SECTIONS else None
    if field is None or key in ("data.batch_size", "callbacks", "metrics"):
        return None
    return key not in _NUMBER_OR_NULL and _types(field.annotation) <= {int, float, NoneType}


def _types(annotation: Any) -> set[Any]:
    if get_origin(annotation) is Annotated:
        return _types(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return set().union(*map(_types, get_args(annotation)))
    return {get_origin(annotation) or annotation}


def outcome_events(record: RunRecord, in_sweep: bool) -> list[Event]:
    """A pruned trial's figures go apart, so that no sort puts it before a finished one."""
    final = {name: value for name, value in record.final.items() if record.shows(name)}
    loss, is_finished = final.get(VALIDATION_LOSS.name), record.status == "finished"
    shared: Figures = {
        "kept_epoch": record.kept_epoch,
        "gain": record.verdict.gain if record.verdict else None,
        "train_loss": final.get(LOSS),
        VALIDATION_LOSS.name: loss,
        "val_score": final.get(figure_name("val", record.data.target_kind.score.name)),
    }
    groups = {"compare": shared, "final": final} if is_finished else {"pruned": final}
    events = [_scalars(name, each, record.kept_epoch or 0) for name, each in groups.items()]
    events.append(_scalars(_KEY, {"was_finished": float(is_finished)}))
    if is_finished and not record.config["data"].get("all_rows"):  # a refit competes with nothing
        monitored = final.get(record.monitor.name)
        events.append(_scalars(_KEY, {"monitored": monitored, VALIDATION_LOSS.name: loss}))
        events += [] if in_sweep else [standing(1, monitored)]
    end = {"status": _STATUSES.get(record.status, api_pb2.STATUS_FAILURE)}
    info = HParamsPluginData(session_end_info=end | {"end_time_secs": time.time()})
    return [*events, event_of(_summary(metadata.SESSION_END_INFO_TAG, info))]


def standing(rank: int, mean: float | None) -> Event:
    return _scalars(_KEY, {"sweep_rank": rank, "mean_of_seeds": mean})


def _scalars(group: str, figures: Figures, step: int = 0) -> Event:
    event = Event(wall_time=time.time(), step=step)
    for name, value in figures.items():
        if value is not None:
            event.summary.value.add(tag=f"{group}/{name}", simple_value=value)
    return event


def _summary(tag: str, info: HParamsPluginData) -> Summary:
    summary = Summary()
    about = metadata.create_summary_metadata(info)
    summary.value.add(tag=tag, metadata=about, tensor=metadata.NULL_TENSOR)
    return summary

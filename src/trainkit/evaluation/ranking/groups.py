"""Gathering the trials that repeat one configuration, and naming what sets each apart."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from trainkit.runs.summaries import REPEATS, Summary
from trainkit.targets.metric import VALIDATION_LOSS

ATTEMPT = "attempt"  # from 1: tells apart runs of one config whose code or environment changed
_IGNORED = {*REPEATS, "out", "overwrite", "experiment", "logger"}
_IGNORED_SECTIONS = ("hydra.", "hydra/")


def group_trials(trials: Iterable[Summary]) -> list[tuple[dict[str, Any], list[Summary]]]:
    """Each configuration's distinguishing settings, and its trials over seeds and folds."""
    configs: dict[str, dict[str, Any]] = {}
    members: dict[str, dict[tuple[Any, ...], Summary]] = {}
    named: dict[str, None] = {}
    for trial in trials:
        repeat = (*trial.repeat, trial.split_digest)
        for attempt in itertools.count(1):
            config = _configuration(trial) | {ATTEMPT: attempt}
            identity = repr(sorted(config.items()))
            repeats = members.setdefault(identity, {})
            if repeat not in repeats or not _changed_between(repeats[repeat], trial):
                break
        configs.setdefault(identity, config)
        # The same command run twice gives the same figures, and is no second opinion.
        earlier = repeats.get(repeat, trial)
        kept = earlier if earlier.status == "finished" else trial
        repeats[repeat] = kept if earlier is trial else _with_labels(kept, [earlier, trial])
        typed = (override.partition("=")[0].lstrip("+~") for override in trial.overrides)
        named |= dict.fromkeys([*trial.settings, *typed])
    keys = _distinguishing(list(configs.values()), named)
    return [
        ({key: config[key] for key in keys if key in config}, list(members[identity].values()))
        for identity, config in configs.items()
    ]


def labels_of(trials: list[Summary]) -> tuple[list[str], list[str]]:
    """Their tags and their notes, each once."""
    tags = dict.fromkeys(tag for trial in trials for tag in trial.tags)
    return list(tags), list(dict.fromkeys(note for trial in trials for note in trial.notes))


def _with_labels(kept: Summary, trials: list[Summary]) -> Summary:
    tags, notes = labels_of(trials)
    return replace(kept, tags=tags, notes=notes)


def _changed_between(first: Summary, second: Summary) -> bool:
    """Whether something that the config does not show gave the same command other figures."""
    before, after = (trial.final.get(VALIDATION_LOSS.name) for trial in (first, second))
    if before is None or after is None or first.status != second.status:
        return False
    unseen = first.code_digest != second.code_digest or "oc.env" in repr(first.config)
    return unseen and not math.isclose(before, after, rel_tol=1e-3)


def _configuration(trial: Summary) -> dict[str, Any]:
    """From the broadest setting to the narrowest, so that a choice can stand for what it brings."""
    broadest = {key: trial.choices[key] for key in ("task", "preset") if key in trial.choices}
    everything = broadest | trial.choices | trial.config | {"data digest": trial.digest[:8]}
    # A choice keeps its name even where the config has an empty section of the same name.
    everything |= trial.choices
    return {
        key: value
        for key, value in everything.items()
        if key not in _IGNORED and not key.startswith(_IGNORED_SECTIONS)
    }


def _distinguishing(configs: list[dict[str, Any]], named: dict[str, None]) -> list[str]:
    """The keys that the user varied, and any other that tells apart what those do not."""
    known = dict.fromkeys(key for config in configs for key in config)
    keys: list[str] = []
    labels: list[tuple[str, ...]] = [()] * len(configs)
    distinct = 1
    for key in named | known:
        if key not in known or (key not in named and distinct == len(configs)):
            continue
        values = [repr(config.get(key)) for config in configs]
        longer = [(*label, value) for label, value in zip(labels, values, strict=True)]
        if len(set(values)) > 1 and (key in named or len(set(longer)) > distinct):
            keys.append(key)
            labels, distinct = longer, len(set(longer))
    return keys


def held_out_side(trial: Summary) -> str:
    """Whose figures stand for a trial: "val", or "train" if it has no validation rows."""
    return "train" if trial.scored_on_training_rows and trial.monitor.split == "train" else "val"

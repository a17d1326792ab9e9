"""Print docs/config.md from the schema: python docs/write_config_reference.py > docs/config.md"""

import ast
import inspect
import itertools
import json

from trainkit.config import components, lightning_names, schema
from trainkit.inputs import settings

OPENING = """\
# Config reference

Hydra composes one option from each group, then your overrides. `--cfg job` shows the result, and
`--help` lists the options. A misspelt key, a wrong type or an impossible value is refused before
anything is written.

| Group | Options |
| --- | --- |
| `task` | Your data: `table`, `images`, `sequence`, `fit`, `own`. Shipped: `fit`, `slope`, \
`line`, `iris`, `house`, `digits`, `sine`, `synthetic`. A task picks from the next four groups. |
| `data` | The source of each task, under the same name |
| `model` | `mlp`, `cnn`, `gru`, `linear`; `line`, `neuron`, `slope` and `wide_mlp` for the \
shipped tasks; the rest for `preset=best` |
| `optim` | `sgd`, `adam`, `adamw` |
| `schedule` | `constant`, `cosine` (by epoch), `warmup_cosine` (by batch) |
| `preset` | `best` |
| `experiment` | The files in `experiments/` |
| `loss`, `metrics`, `callbacks` | [Your own](extending.md) |
| `hydra/launcher` | [Where stacks train](sweeps.md#more-than-one-machine) |

Paths and column names are taken as typed: `data.path='data (1).csv'`, `data.target='price[eur]'`.
Under `-m` a comma separates values, unless it is inside inner quotes, as in
`"data.target='a,b'"`, or in a path that exists. In a path, only `${oc.env:…}` and `${now:…}` are
interpolated. What comes from the environment stays unresolved in every record, so it must be set
again to resume or reproduce.

The defaults below hold where no group sets another; *group* means that one always does. The
shipped tasks run all their epochs, with early stopping off."""

SECTIONS = [
    ("The run", "", schema.Config),
    ("Data", "data.", settings.DataConfig),
    ("Your own data", "data.", settings.OwnDataConfig),
    ("MLP, CNN and GRU", "model.", components.NetworkConfig),
    ("Line", "model.", components.LineConfig),
    ("Any optimiser", "optim.", components.OptimConfig),
    ("SGD", "optim.", components.SGDConfig),
    ("Adam and AdamW", "optim.", components.AdamConfig),
    ("Any schedule", "schedule.", components.ScheduleConfig),
    ("Cosine", "schedule.", components.CosineConfig),
    ("Loss", "loss.", components.LossConfig),
    ("Trainer", "trainer.", schema.TrainerConfig),
    ("Early stopping", "early_stopping.", schema.EarlyStoppingConfig),
    ("Sweeps", "sweep.", schema.SweepConfig),
]


def rows(prefix, section):
    """A row for each field that has a docstring."""
    parts = reversed(section.__bases__) if section is settings.DataConfig else [section]
    lines = [line for part in parts for line in ast.parse(inspect.getsource(part)).body[0].body]
    for field, below in itertools.pairwise(lines):
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr):
            info = section.model_fields[field.target.id]
            default = info.get_default(call_default_factory=True)
            shown = "*group*" if info.is_required() else f"`{json.dumps(default).strip(chr(34))}`"
            meaning = " ".join(below.value.value.split())
            yield f"| `{prefix}{field.target.id}` | {shown} | {meaning} |"


if __name__ == "__main__":
    print(OPENING)
    for title, prefix, section in SECTIONS:
        print(f"\n## {title}\n\n| Key | Default | Meaning |\n| --- | --- | --- |")
        print("\n".join(rows(prefix, section)))
    print("\n## Lightning's other names\n\nThese are refused, with the advice below.\n")
    print("| Under `trainer.` | Instead |\n| --- | --- |")
    for name, advice in lightning_names.INSTEAD_OF.items():
        print(f"| `{name}` | {advice} |")

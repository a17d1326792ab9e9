"""The start of a run: what was read, its shapes, its split, and the model's parameters."""

from torch import nn

from trainkit.common.terminal import heading, paragraph, say, table
from trainkit.runs.record import RunRecord
from trainkit.targets.metric import SPLIT_WORDS

_MAX_TENSORS_LISTED = 40


def show_setup(record: RunRecord, network: nn.Module) -> None:
    say("Data")
    for note in record.data.notes:
        paragraph(note)
    sides = [key.removesuffix("_x") for key in record.shapes if key.endswith("_x")]
    held_out = sides[:1] if record.data.scored_on_training_rows else sides
    heading("Shapes")
    table([[s, f"X {record.shapes[f'{s}_x']}", f"y {record.shapes[f'{s}_y']}"] for s in held_out])

    heading("Split")
    counts = ", ".join(
        f"{record.shapes[f'{side}_x'][0]:,} {SPLIT_WORDS[side]}" for side in held_out
    )
    paragraph(f"{counts} rows: {record.data.split}")
    batches = record.data.batches_per_epoch
    # A last batch that is too small joins the one before it.
    last = record.shapes["train_x"][0] - (batches - 1) * record.data.batch_size
    size = f"of up to {max(record.data.batch_size, last):,} rows"
    paragraph(f"{batches:,} batch{'es' * (batches > 1)} an epoch, {size}")

    heading(f"Model ({record.choices.get('model', type(network).__name__)})")
    trained = [(name, p) for name, p in network.named_parameters() if p.requires_grad]
    rows = [[name, str(list(p.shape)), f"{p.numel():,}"] for name, p in trained]
    if len(rows) > _MAX_TENSORS_LISTED:
        rows[_MAX_TENSORS_LISTED - 4 : -3] = [["…", "", ""]]
    table(rows, "<<>")
    total = f"{record.parameter_count:,} parameter{'s' * (record.parameter_count > 1)}"
    if frozen := record.frozen_count:
        total += f": {frozen:,} frozen, {record.parameter_count - frozen:,} trained"
    paragraph(total)
    heading("Training")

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
    if record.data.target_kind.is_scored:
        heading("Shapes")
        table(
            [[s, f"X {record.shapes[f'{s}_x']}", f"y {record.shapes[f'{s}_y']}"] for s in held_out]
        )

    heading("Split")
    rows = {side: record.shapes[f"{side}_x"][0] for side in held_out}  # 0 if they are not counted
    counts = ", ".join(
        f"{count:,} {SPLIT_WORDS[side]}" if count else f"uncounted {SPLIT_WORDS[side]}"
        for side, count in rows.items()
    )
    paragraph(f"{counts} rows: {record.data.split}")
    batches, size = record.data.batches_per_epoch, record.data.batch_size
    if batches and rows["train"] < (batches + 1) * size:  # a small last batch joins the one before
        size = max(size, rows["train"] - (batches - 1) * size)
    count = f"{batches:,} batch{'es' * (batches > 1)} an epoch," if batches else "Batches"
    paragraph(f"{count} of up to {size:,} rows")

    heading(f"Model ({record.choices.get('model', type(network).__name__)})")
    trained = [(name, p) for name, p in network.named_parameters() if p.requires_grad]
    listing = [[name, str(list(p.shape)), f"{p.numel():,}"] for name, p in trained]
    if len(listing) > _MAX_TENSORS_LISTED:
        listing[_MAX_TENSORS_LISTED - 4 : -3] = [["…", "", ""]]
    table(listing, "<<>")
    total = f"{record.parameter_count:,} parameter{'s' * (record.parameter_count > 1)}"
    if frozen := record.frozen_count:
        total += f": {frozen:,} frozen, {record.parameter_count - frozen:,} trained"
    paragraph(total)
    heading("Training")

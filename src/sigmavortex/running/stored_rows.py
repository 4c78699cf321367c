"""What a stored run's rows keep when its replies are scored again."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from sigmavortex.recipes.outside import FAITHFULNESS, Outputs
from sigmavortex.settings.configuration import Settings
from sigmavortex.settings.outside import NOT_IN_FILE


def with_stored_columns(table: pa.Table, outputs: Outputs, settings: Settings) -> pa.Table:
    """The system's retrieval and costs stay. So do the measurements of answers that stay, unless they are made anew."""
    if outputs.rows is None or settings.outside is None:
        return table
    measured = {plugin.name for plugin in settings.metric_plugins}
    measured.update(["judged_correct"] if settings.grader else [], FAITHFULNESS if settings.faithfulness else [])
    places = pc.index_in(table["query_id"], outputs.rows["query_id"])
    rows = outputs.rows.take(places)
    kept = dict(zip(rows.column_names, rows.columns, strict=True))
    # An error stays with the value that it explains.
    explains: Sequence[pa.ChunkedArray] = [pc.equal(rows["error"], NOT_IN_FILE).fill_null(False)]
    if outputs.measurements is not None and not settings.outside.extracts:
        old = {name: outputs.measurements[name].take(places) for name in outputs.measurements.column_names}
        old = {name: values for name, values in old.items() if name not in measured}
        kept, explains = kept | old, [*explains, *(values.is_null() for values in old.values())]
    for is_lost in explains:
        table = _with_column(table, "error", pc.coalesce(table["error"], pc.if_else(is_lost, rows["error"], None)))
    for name, values in kept.items():
        if name != "error" and name not in measured and values.null_count < len(values):
            table = _with_column(table, name, values)
    return table


def _with_column(table: pa.Table, name: str, values: pa.ChunkedArray) -> pa.Table:
    if name not in table.column_names:
        return table.append_column(name, values)
    field = table.field(name)
    return table.set_column(table.schema.get_field_index(name), field, values.cast(field.type))

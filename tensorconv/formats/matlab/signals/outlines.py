"""What matters of the well-known objects, which have hundreds of settings."""

from tensorconv.core.signals import Outline, Part
from tensorconv.core.tree import Dense, Record
from tensorconv.core.wording import counted, spell_shape
from tensorconv.formats.matlab.signals import figures
from tensorconv.formats.matlab.signals.fields import TOP, fields_in, label, reached
from tensorconv.formats.matlab.signals.finding import DATASET, OUTPUT, elements
from tensorconv.formats.matlab.signals.logs import of_timeseries


def outline_of(struct: Record) -> Outline | None:
    fields = struct.fields
    if signal := of_timeseries(struct):
        values = signal.values[""]
        shown = [Part(key, fields[key]) for key in ("Time", "Data") if key in fields]
        if not isinstance(values, Dense) or not values.shape:
            return Outline(shown)
        each = [extent for extent in values.shape[1:] if extent != 1]
        return Outline(shown, counted(values.shape[0], "sample") + f" of {spell_shape(each)}" * bool(each))
    if struct.class_name == OUTPUT and isinstance(fields.get("Data"), Record):
        logged = [Part(f"Data.{key}", node) for key, node in fields_in(fields["Data"]).items()]
        return Outline(logged, label(struct, "Metadata", "ModelInfo", "ModelName"))
    if struct.class_name == DATASET:
        return Outline(
            [Part(at.path, node, at.steps[-1] if at.steps else "") for node, at in elements(struct, TOP)]
        )
    if struct.class_name == "Simulink.SimulationMetadata":
        return Outline([], label(struct, "ModelInfo", "ModelName"))
    if fields.keys() >= figures.MARKS and label(struct, "type") == "figure":
        found = list(figures.curves(struct, TOP))
        shown = [Part(curve.path, reached(struct, curve.path), curve.steps[-1]) for curve in found]
        return Outline(shown, f"a figure with {counted(len(found), 'curve')}")
    if struct.class_name.startswith("matlab.graphics.internal.figfile."):
        return Outline([])
    return None

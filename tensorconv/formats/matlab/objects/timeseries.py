"""The class `timeseries`, whose values and times get the names that they have in MATLAB: `Data` and `Time`.

A file has the values as `Data_`, or from Simulink's To File block as `Storage_.Data`. The times are in `Time_`, or in
`TimeInfo.Time_`, or follow from `Start_`, `Increment_` and `Length` in `TimeInfo`. The property that held either is
left out, which shows where they go back.
"""

from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import UNSET, Dense, Node, Record
from tensorconv.formats.matlab.objects.regular_times import are_equal, column_by_rule
from tensorconv.formats.matlab.objects.values import Properties, count, double, is_blank, number, part


def read_timeseries(properties: Properties) -> Properties:
    rest, info = dict(properties), properties.get("TimeInfo")
    if (
        "Data_" not in rest
        or "Time_" not in rest
        or rest.keys() & {"Time", "Data"}
        or not isinstance(info, Record)
    ):
        return properties
    data, about_times = rest.pop("Data_"), dict(info.fields)
    if is_blank(data) and (storage := _streaming_storage(rest)) and "Data" in storage.fields:
        others = dict(storage.fields)
        data = rolled(others.pop("Data"), _turn(rest, others))
        rest["Storage_"] = Record(others, storage.traits)
    if not is_blank(rest["Time_"]):
        times = rest.pop("Time_")
    elif regular := _regular(about_times):
        times = regular
    else:
        times = about_times.pop("Time_", UNSET)
        rest["TimeInfo"] = Record(about_times, info.traits)
    return {"Time": times, "Data": data} | rest


def write_timeseries(fields: Properties) -> Properties:
    rest = dict(fields)
    if "Data_" in rest or not rest.keys() >= {"Time", "Data"}:
        return rest
    times, rest["Data_"], info = rest.pop("Time"), rest.pop("Data"), part(rest, "TimeInfo", Record)
    if (storage := _streaming_storage(rest)) and "Data" not in storage.fields:
        stored = rolled(rest["Data_"], -_turn(rest, storage.fields))
        rest |= {"Data_": UNSET, "Storage_": Record(storage.fields | {"Data": stored}, storage.traits)}
    if "Time_" not in rest:
        return rest | {"Time_": times}
    about_times = dict(info.fields)
    if not (regular := _regular(about_times)):
        about_times["Time_"] = times
    elif not (isinstance(times, Tensor) and are_equal(times, regular)):
        length = double(part(fields, "Time", Tensor).size)
        about_times |= {"Time_": times, "Start_": UNSET, "Increment_": UNSET, "Length": length}
    return rest | {"TimeInfo": Record(about_times, info.traits)}


def is_time_first(properties: Properties, flag: str = "IsTimeFirst_") -> bool:
    """Whether the values have the time as their first axis, and not as their last."""
    return is_blank(properties.get(flag, UNSET)) or bool(number(properties, flag))


def rolled(values: Node, steps: int) -> Node:
    """With the last axis first for 1, and the first axis last for -1."""
    if not isinstance(values, Dense):
        return values
    rank = len(values.shape)
    return values.rearranged(lambda tensor: tensor.permuted([(axis - steps) % rank for axis in range(rank)]))


def _streaming_storage(properties: Properties) -> Record | None:
    storage = properties.get("Storage_")
    return storage if isinstance(storage, Record) and "IsTimeStorageFirst" in storage.fields else None


def _turn(properties: Properties, storage: Properties) -> int:
    return is_time_first(properties) - is_time_first(storage, "IsTimeStorageFirst")


def _regular(info: Properties) -> Tensor | None:
    if "Time_" not in info or not is_blank(info["Time_"]):
        return None
    if any(is_blank(info.get(name, UNSET)) for name in ("Start_", "Increment_", "Length")):
        return None
    start, step = number(info, "Start_"), number(info, "Increment_")
    return column_by_rule(count(info, "Length"), lambda steps: start + steps * step)

"""Data classes that are quick to define and to instantiate: only mypy holds them frozen, and they share one repr."""

from dataclasses import dataclass, fields
from typing import Any, TypeVar, cast, dataclass_transform

Class = TypeVar("Class", bound=type)


@dataclass_transform(frozen_default=True)
def immutable(cls: Class) -> Class:
    made: Any = dataclass(slots=True, repr=False)(cls)
    made.__repr__ = _repr
    return cast(Class, made)


def _repr(self: Any) -> str:
    return f"{type(self).__name__}({', '.join(repr(getattr(self, field.name)) for field in fields(self))})"

"""Comparing two trees by name, shape, type and value."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from tensorconv.core.copy import as_bytes, map_blocks
from tensorconv.core.errors import spell_shape
from tensorconv.core.sparse import Sparse
from tensorconv.core.storage import Array
from tensorconv.core.tensor import Tensor
from tensorconv.core.tree import Leaf, Node, Opaque, Scalar, Text, leaves


class Criteria(NamedTuple):
    """Values agree if |a - b| <= atol + rtol * |b|."""

    rtol: float = 0.0
    atol: float = 0.0
    any_type: bool = False


class Side(NamedTuple):
    file: str
    root: Node
    holds_text: bool = True  # If not, the other side's text and numbers cannot be expected here.


class _Mismatch(NamedTuple):
    total: int
    error: float
    position: int
    values: tuple[object, object]


def differences(first: Side, second: Side, criteria: Criteria) -> Iterator[str]:
    """A line for each item that differs."""
    left, right = _comparable(first.root), _comparable(second.root)
    lone = [
        [name for name, leaf in side.items() if isinstance(leaf, Tensor | Sparse)] for side in (left, right)
    ]
    if len(lone[0]) == len(lone[1]) == 1 and lone[0][0] not in right:
        right[lone[0][0]] = right.pop(lone[1][0])
    for own, other, here, there in ((left, right, first, second), (right, left, second, first)):
        for name, leaf in own.items():
            if name not in other and (there.holds_text or not isinstance(leaf, Text | Scalar)):
                yield f"{name}: only in {here.file}"
    for name, leaf in left.items():
        if name in right:
            yield from (f"{name}: {line}" for line in _leaf_differences(leaf, right[name], criteria))


def _comparable(root: Node) -> dict[str, Leaf]:
    """The leaves that have a value. The rows of a text count one by one, as most formats hold them."""
    found: dict[str, Leaf] = {}
    for name, leaf in leaves(root).items():
        if isinstance(leaf, Text) and len(leaf.rows) > 1:
            found |= {f"{name}.{number}": Text((row,)) for number, row in enumerate(leaf.rows, 1)}
        elif not isinstance(leaf, Opaque) or leaf.is_array:
            found[name] = leaf
    return found


def _leaf_differences(a: Leaf, b: Leaf, criteria: Criteria) -> Iterator[str]:
    if isinstance(a, Opaque) or isinstance(b, Opaque):
        yield "cannot be compared"
    elif isinstance(a, Text) or isinstance(b, Text):
        if a != b:
            yield " against ".join(repr(x.rows[0][:60]) if isinstance(x, Text) else "numbers" for x in (a, b))
    else:
        x, y = (Tensor.of(np.array(leaf.value)) if isinstance(leaf, Scalar) else leaf for leaf in (a, b))
        if x.dtype != y.dtype and not criteria.any_type:
            yield f"type {x.dtype} against {y.dtype}"
        if not _same_shape(x.shape, y.shape):
            yield f"shape {spell_shape(x.shape)} against {spell_shape(y.shape)}"
        else:
            yield from _value_differences(x, y, criteria)


def _same_shape(a: tuple[int, ...], b: tuple[int, ...]) -> bool:
    """MATLAB gives scalars and vectors axes of length 1, which are no difference."""
    short, long = sorted((a, b), key=len)
    if len(short) == len(long) or len(short) > 1 or len(long) > 2:
        return a == b
    return [extent for extent in a if extent != 1] == [extent for extent in b if extent != 1]


def _value_differences(a: Tensor | Sparse, b: Tensor | Sparse, criteria: Criteria) -> Iterator[str]:
    shape = a.shape
    if isinstance(a, Sparse) and isinstance(b, Sparse):
        places, x, y = _on_common_places(a, b)
        if not (found := _mismatch(x, y, criteria)):
            return
        index = np.unravel_index(places[found.position], shape, "F")
    else:
        x, y = (side.dense() if isinstance(side, Sparse) else side for side in (a, b))
        # Without the axes of length 1, and in the order of the first storage, which is fastest to read.
        axes = [axis for axis, extent in enumerate(shape) if extent != 1]
        order = x.squeezed().storage_order()
        x, y = x.squeezed().permuted(order), y.squeezed().permuted(order)
        if not (found := _mismatch(x, y, criteria)):
            return
        place = dict(zip((axes[at] for at in order), np.unravel_index(found.position, x.shape), strict=True))
        index = tuple(place.get(axis, np.intp(0)) for axis in range(len(shape)))
    yield (
        f"{found.total:,} of {int(np.prod(shape)):,} values differ; the largest error is {found.error:.6g} "
        f"at [{', '.join(map(str, index))}]: {found.values[0]} against {found.values[1]}"
    )


def _on_common_places(a: Sparse, b: Sparse) -> tuple[Array, Tensor, Tensor]:
    """The values of both at every place where either has one, so that neither is made dense."""
    entries = a.entries(), b.entries()
    own = [side.columns * a.shape[0] + side.rows for side in entries]
    places = np.union1d(*own)
    spread = [np.zeros(len(places), side.values.dtype) for side in entries]
    for values, positions, side in zip(spread, own, entries, strict=True):
        values[np.searchsorted(places, positions)] = side.values
    return places, Tensor.of(spread[0]), Tensor.of(spread[1])


def _mismatch(a: Tensor, b: Tensor, criteria: Criteria) -> _Mismatch | None:
    worst, total, start = None, 0, 0
    for size, found in map_blocks(partial(_compare_blocks, criteria), a, b):
        if found:
            total += found.total
            if not worst or found.error > worst.error:
                worst = found._replace(position=start + found.position)
        start += size
    return worst and worst._replace(total=total)


def _compare_blocks(criteria: Criteria, a: Array, b: Array) -> tuple[int, _Mismatch | None]:
    a, b = a.ravel(), b.ravel()
    if a.dtype == b.dtype and np.array_equal(as_bytes(a), as_bytes(b)):
        return a.size, None
    with np.errstate(all="ignore"):
        same, errors = _errors(a, b)
        allowed = criteria.atol + criteria.rtol * np.abs(b.astype(np.result_type(b, np.float64)))
        bad = ~same & ~(np.isfinite(errors) & (errors <= allowed))
    if not bad.any():
        return a.size, None
    at = int(np.where(bad, errors, -1).argmax())
    return a.size, _Mismatch(int(bad.sum()), float(errors[at]), at, (a[at], b[at]))


def _errors(a: Array, b: Array) -> tuple[Array, Array]:
    """Where the values are equal, and how far apart they are. NaN is infinitely far from a number."""
    if a.dtype.kind in "biu" and b.dtype.kind in "biu":
        distance = a.astype(np.uint64) - b.astype(np.uint64)  # exact, where doubles would round
        return a == b, np.where(a > b, distance, -distance).astype(np.float64)
    wide_integers = any(side.dtype.kind in "iu" and side.itemsize == 8 for side in (a, b))
    common = np.result_type(a, b, np.longdouble if wide_integers else np.float64)
    x, y = a.astype(common), b.astype(common)
    same = _same_floats(x.real, y.real)
    if common.kind == "c":
        same &= _same_floats(x.imag, y.imag)
    return same, np.nan_to_num(np.abs(x - y), nan=np.inf, posinf=np.inf)


def _same_floats(x: Array, y: Array) -> Array:
    return np.asarray((x == y) | (np.isnan(x) & np.isnan(y)))

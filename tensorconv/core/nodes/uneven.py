"""Many small matrices of one type whose shapes differ, or cell arrays of such, held end to end."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tensorconv.core.immutable import immutable
from tensorconv.core.nodes.tree import UNSET, Node, Packed, Restate, Sequence
from tensorconv.core.tensors.storage import Array, MemoryStorage, View
from tensorconv.core.tensors.tensor import Tensor

_BATCH = 2**12


@immutable
class Uneven(Packed):
    """Item i is `contents[offsets[i] : offsets[i + 1]]`, in column-major order under the two axes `shapes[i]`.
    Where `gaps` is k > 0, it has no contents and is `fillers[k - 1]`, as in a `Stack`.
    """

    contents: "Tensor | Uneven"
    offsets: Array
    shapes: Array
    gaps: Array
    fillers: tuple[Node | None, ...]

    def __len__(self) -> int:
        return len(self.gaps)

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, int):
            return next(iter(self[chosen : chosen + 1]))
        if chosen.step != 1:
            return list(self)[index]
        offsets = self.offsets[chosen.start : chosen.start + len(chosen) + 1]
        run = slice(int(offsets[0]), int(offsets[-1]))
        return Uneven(
            self.contents[run], offsets - run.start, self.shapes[index], self.gaps[index], self.fillers
        )

    def __iter__(self) -> Iterator[Node | None]:
        for start in range(0, len(self), _BATCH):
            yield from self[start : start + _BATCH]._listed()

    def _listed(self) -> list[Node | None]:
        places = zip(self.offsets.tolist(), self.shapes.tolist(), self.gaps.tolist(), strict=False)
        if isinstance(self.contents, Tensor):
            values = MemoryStorage(self.contents.values().ravel())
            return [
                self.fillers[gap - 1] if gap else Tensor(values, View((rows, columns), (1, rows), at))
                for at, (rows, columns), gap in places
            ]
        items = list(self.contents)
        return [
            self.fillers[gap - 1] if gap else Sequence(items[at : at + rows * columns], (rows, columns))
            for at, (rows, columns), gap in places
        ]

    @property
    def total_items(self) -> int:
        return len(self) + (self.contents.total_items if isinstance(self.contents, Uneven) else 0)

    def stored(self) -> list[Node]:
        """All the numbers as one stack of 1x1 matrices, and then the fillers."""
        inner = self.contents.stored() if isinstance(self.contents, Uneven) else [self.contents.with_rank(3)]
        return [*inner, *(filler for filler in self.fillers if filler is not None)]

    def changed(self, change_rows: Restate, change: Restate) -> "Uneven | None":
        numbers = self.stored()[0]
        return self._with_fillers(change) if change_rows(numbers) is numbers else None

    def without_holes(self) -> "Uneven":
        return replace(self, fillers=tuple(filler or UNSET for filler in self.fillers))

    def _with_fillers(self, change: Restate) -> "Uneven":
        contents = self.contents._with_fillers(change) if isinstance(self.contents, Uneven) else self.contents
        fillers = tuple(None if filler is None else change(filler) for filler in self.fillers)
        return replace(self, contents=contents, fillers=fillers)

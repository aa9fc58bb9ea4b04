"""What a transform is: one option, and what it does to each kind of data."""

from abc import ABC, abstractmethod

from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.storage import Shape
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import Table


class Step(ABC):
    """Each step has to say what becomes of all four, so that none is changed or passed over by accident."""

    option: str
    moves_axes: bool  # and so moves the elements of text, times and categories too
    is_elementwise = False  # so that many arrays can be taken as one
    makes_nan_a_number = False

    @abstractmethod
    def dense(self, name: str, tensor: Tensor) -> Tensor: ...

    def keeps_packing(self, tensor: Tensor) -> bool:
        """Whether attributes that say how its values are packed still hold afterwards."""
        return self.moves_axes

    def one_of_many(self, name: str, tensor: Tensor) -> Tensor:
        """Of a single value or a table's cell, or of many such as one. Their like differ only in their numbers."""
        return self.dense(name, tensor)

    @abstractmethod
    def sparse(self, name: str, matrix: Sparse) -> Sparse | Tensor:
        """MATLAB's sparse matrices have two axes, and are double or logical. What stays so stays sparse."""

    @abstractmethod
    def acts_on_characters(self, shape: Shape, *, beside_numbers: bool) -> bool:
        """Whether a character matrix is an array to it. Beside numbers, text mostly only describes them."""

    @abstractmethod
    def table(self, name: str, table: Table) -> Table | None:
        """None if the step is for each column."""

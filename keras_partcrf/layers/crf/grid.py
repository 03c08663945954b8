"""Where the cells of a map lie, in the unit of the kernels' lengths."""

from typing import NamedTuple

from keras import ops

from keras_partcrf.geometry import Tensor


class Grid(NamedTuple):
    """The cells of maps whose sides are integers, or scalar tensors where they are not yet known.

    Attributes:
        map_size: The maps' height in the unit of length. With None, that unit is the cell.
    """

    height: Tensor
    width: Tensor
    map_size: int | None = None

    @property
    def cell_size(self) -> Tensor:
        return self.map_size / _real(self.height) if self.map_size else 1.0

    def along(self, cells: Tensor) -> Tensor:
        """The positions of so many cells in a row."""
        return count(cells) * self.cell_size

    def span(self, cells: Tensor) -> Tensor:
        """A length that no displacement among so many cells in a row exceeds.

        With a `map_size` it is the whole side, so that every size of map has the same spectra.
        """
        if self.map_size:
            return _real(cells) * self.map_size / _real(self.height)
        return _real(cells) - 1

    def positions(self) -> Tensor:
        """[HW,2]: the x and y of each cell, row by row."""
        axes = ops.meshgrid(self.along(self.width), self.along(self.height))
        return ops.reshape(ops.stack(axes, axis=-1), (-1, 2))


def count(size: Tensor) -> Tensor:
    """0, 1, 2 and so on, in float32."""
    return ops.cast(ops.arange(size, dtype="int32"), "float32")


def _real(size: Tensor) -> Tensor:
    return float(size) if isinstance(size, int) else ops.cast(size, "float32")

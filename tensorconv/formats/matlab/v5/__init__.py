"""MAT v5, which MATLAB also calls v6 and, when it is compressed, v7.

scipy.io decodes and encodes the numbers. The code around it does what SciPy cannot: it lists and checks a file
without decoding it, keeps classes, complex parts and text exact, and streams large arrays.
"""

from tensorconv.formats.matlab.v5.index import read
from tensorconv.formats.matlab.v5.writer import write

__all__ = ["read", "write"]

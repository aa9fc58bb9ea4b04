"""Torch7's serialisation, from `File.lua` and the tensor code of torch7, cutorch, ztorch and tds.

There is no header. An object is an int that gives its kind, and then

    0 nil
    1 number    a double
    2 string    an int length, and the bytes
    3 table     an index; an int count; that many keys and values
    4 instance  an index; the string "V <version>"; the class name; a payload, as a rule one table
    5 boolean   an int
    6, 7, 8     a function: an index (not for 6); its bytecode as a string; a table of upvalues

An index that was seen before stands for that earlier object, and ends this one. A storage's payload is a long
count and the elements. A tensor's is an int rank, long sizes, long strides, a long 1-based offset and a storage.

    parser -> Lua's objects -> graph -> a tree with each object once -> unfolding -> a tree by path
"""

from tensorconv.formats.t7.reader import read
from tensorconv.formats.t7.writer import write

__all__ = ["read", "write"]

"""Choosing one field of all the structs in a column or in many lists, by the name that `inspect` gives it."""

from collections.abc import Sequence as Listed

from tensorconv.core.tree import Node, Record, Sequence, as_records, is_table, rebuilt, stacked
from tensorconv.ops.select.matching import Match, may_select
from tensorconv.ops.tabulate.joint import without_shared_steps


def with_struct_columns(root: Node, globs: Listed[str]) -> tuple[Node, list[str]]:
    """A table's column of structs is a list if one is null. If a field of it is wanted, it becomes a table again.

    Also the patterns, in which `column.*.field` is now `column.field`.
    """
    patterns, may_hold = list(globs), may_select(globs)

    def column(path: str, node: Node) -> Node:
        if not (isinstance(node, Sequence) and may_hold(f"{path}.") and (records := as_records(node.items))):
            return visit(path, node)
        own = [glob.replace(f"{path}.*.", f"{path}.", 1) for glob in patterns]
        if not any(f"{glob}.".startswith(f"{path}.{name}.") for glob in own for name in records.fields):
            return node
        if path in own:  # All of it is chosen anyway.
            patterns[:] = [path if glob.startswith(f"{path}.") else glob for glob in own]
            return node
        patterns[:] = own
        return visit(path, stacked(node.items))

    def visit(path: str, node: Node) -> Node:
        if (isinstance(node, Record) or is_table(node)) and may_hold(path):
            return rebuilt(path, node, column if is_table(node) else visit)
        return node

    return visit("", root), patterns


def as_listed(root: Node, globs: Listed[str], chosen: list[Match]) -> Record | None:
    """Names such as `s.objects.*.box` as one array each, if the listing has them all."""
    if not (
        all(".*" in glob for glob in globs)
        and any(step.is_field for one in chosen for step in one.steps[:-1])
    ):
        return None
    from tensorconv.ops.listing import lines_of

    columns = {line.name: line.node for line in lines_of(root, every_item=False) if line.is_column}
    if not columns.keys() >= set(globs):
        return None
    path, named = without_shared_steps({glob.replace(".*", ""): columns[glob] for glob in globs})
    return Record({path: Record(named)} if path else named)

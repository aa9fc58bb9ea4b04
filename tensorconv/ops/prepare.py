"""From an opened file to the tree that a command works on. A step is imported only if an option asks for it."""

from typing import TYPE_CHECKING

from tensorconv.core.errors import TensorconvError, blaming
from tensorconv.core.limits import check_expansion
from tensorconv.core.names import by_name
from tensorconv.core.traits import PLAIN
from tensorconv.core.tree import UNNAMED, Node, Record, Text, is_table, total_bytes, variables
from tensorconv.formats import ReadOptions
from tensorconv.ops.inputs import Document
from tensorconv.ops.losses import Losses
from tensorconv.ops.options import TRANSFORMS, Options, gathers, line_range, patterns, renamings
from tensorconv.ops.tabulate import tabulated, with_series
from tensorconv.registry import Format
from tensorconv.registry.holds import Keeps, Layout

if TYPE_CHECKING:
    from tensorconv.ops.shape.headings import Heading


def read_options(options: Options) -> ReadOptions:
    wanted = ReadOptions(options.get("table", False))._replace(
        lines=line_range(options), heading=options.get("heading"), encoding=options.get("encoding")
    )
    if not (globs := patterns(options)) or options.get("signals"):
        return wanted
    from tensorconv.ops.select import may_select

    names = options.get("columns")
    return wanted._replace(wants=may_select([*globs, names] if isinstance(names, str) else globs))


def chosen(
    root: Node, options: Options, losses: Losses, target: Format | None = None, file: str = ""
) -> Node:
    """If all of it goes into one file of a `target` that holds a table, --var picks columns and --slice rows."""
    heading, root = heading_for(root, options), picked(root, options, losses, target)
    if heading:
        root = heading.used_up_in(root)
    if gathers(options):
        from tensorconv.ops.shape.stacking import Stacker

        root = Stacker(options, losses, target, heading.width if heading else None).of_one_input(root, file)
    return shaped(root, heading, options, losses, target)


def heading_for(root: Node, options: Options) -> "Heading | None":
    """What --columns names. Its item need not be among the chosen ones."""
    if not (given := options.get("columns")):
        return None
    from tensorconv.ops.shape.headings import heading_in

    return heading_in(root, given)


def picked(
    root: Node, options: Options, losses: Losses, target: Format | None, matched: set[str] | None = None
) -> Node:
    """The steps for each input: --var, --weights or --signals, and --rename.

    One input of many may lack what a pattern names. For those, `matched` collects the patterns that acted.
    """
    if options.get("signals"):
        from tensorconv.ops.signals import signal_tables

        is_one_file = target and target.holds and target.holds.layout.is_one_item
        as_one = options.get("table") or gathers(options) or is_one_file
        root = signal_tables(root, patterns(options), losses, as_one=bool(as_one))
        options = options | {"var": ()}
    if any(map(options.get, ("var", "weights", "tied_once", "name"))):
        from tensorconv.ops.select import select

        own = options | ({"name": None} if _is_named_last(options) else {})
        own["table"] = any(map(options.get, ("table", "concat", "explode")))
        root = select(root, own, target.holds if target and not gathers(options) else None, matched)
    is_for_table = target and target.holds and target.holds.layout is Layout.TABLE
    if options.get("table") or options.get("concat") or is_for_table:
        root = with_series(root, losses)
    for old, new in renamings(options):
        from tensorconv.ops.select import unknown_name
        from tensorconv.ops.shape.renaming import renamed

        if result := renamed(root, old, new, losses):
            root = result
            (matched if matched is not None else set()).add(f"{old}={new}")
        elif matched is None:
            raise unknown_name(old, root)
    return root


def shaped(
    root: Node, heading: "Heading | None", options: Options, losses: Losses, target: Format | None
) -> Node:
    """The steps after --stack or --concat: --explode, --columns, --table, and the transforms."""
    if (globs := patterns(options, "explode")) and not gathers(options):  # which do it themselves
        from tensorconv.ops.shape.exploding import exploded

        root = exploded(root, globs, heading.width if heading else None, losses)
    if heading:
        from tensorconv.ops.shape.headings import with_heading

        root = with_heading(root, heading, losses)
    if globs or heading or gathers(options) or options.get("signals"):
        losses.asked_for |= Keeps.TABLES  # The input had no such table to lose.
    if options.get("name") and _is_named_last(options):
        from tensorconv.ops.select import select

        root = select(root, {"name": options.get("name")})
    into_table = bool(target and target.holds and target.holds.layout is Layout.TABLE)
    if options.get("table"):
        root = tabulated(root, losses, into_table=into_table)
    elif into_table and (
        options.get("slice") or options.get("rescale") == "auto"
    ):  # They go by rows or columns.
        from tensorconv.ops.adapt.files import tables_in

        found = tables_in(root, own := Losses(), makes_tables=True)
        if any(map(is_table, found.values())):
            root = Record(found)
            losses.include(own)
    if any(map(options.get, TRANSFORMS)):
        from tensorconv.ops.transform import transform

        root = transform(root, options, losses, into_table=into_table)
    return root


def _is_named_last(options: Options) -> bool:
    """--name is for the result, so it waits for the steps that go by the file's own names."""
    return any(map(options.get, ("rename", "stack", "concat", "explode", "columns")))


def prepared(
    document: Document,
    options: Options,
    losses: Losses,
    target: Format | None = None,
    *,
    reads_values: bool = True,
) -> Node:
    with blaming(document.name), document.scope.current():
        losses.of_readers += document.losses
        root = chosen(document.root, options, losses, target, document.name)
        if options.get("weights"):
            from tensorconv.nn.weights import wrapper_of

            if prefix := wrapper_of(root):
                document.notes.append(
                    f"{document.name}: each name begins with '{prefix}.', which a model outside its wrapper "
                    f"does not take; --rename {prefix}= removes that"
                )
        if reads_values:
            check_expansion(total_bytes(root), document.size, "its arrays")
        return root


def merged(
    names: list[str], documents: list[Document], options: Options, losses: Losses, notes: list[str]
) -> Node:
    """Several files as one record. Each --var must match in some file, and each file must match some --var."""
    from tensorconv.ops.select import named_by, select

    globs = patterns(options)
    matched = [[glob for glob in globs if named_by(glob, document.root)] for document in documents]
    unmatched = [glob for glob in globs if not any(glob in own for own in matched)]
    pairs = []
    for name, document, own in zip(names, documents, matched, strict=True):
        tree = prepared(document, options | {"name": None, "var": unmatched or own or globs}, losses)
        # A lone item whose name says nothing takes the file's.
        is_lone = isinstance(tree, Record) and list(tree.fields) == [UNNAMED] and tree.traits == PLAIN
        pairs.append((name, tree.fields[UNNAMED] if isinstance(tree, Record) and is_lone else tree))
    root = _joined(pairs) if options.get("join") else Record(by_name(pairs, notes))
    return select(root, {"name": options.get("name")})


def _joined(trees: list[tuple[str, Node]]) -> Record:
    """The items of them all, as of a model's shards. A text that they repeat is kept once."""
    fields: dict[str, Node] = {}
    for stem, tree in trees:
        is_plain = isinstance(tree, Record) and tree.traits == PLAIN  # A class needs an item of its own.
        for name, item in variables(tree).items() if is_plain else [(stem, tree)]:
            if name in fields and not (isinstance(item, Text) and item == fields[name]):
                raise TensorconvError(f"two inputs have an item '{name}'; merge them without --join")
            fields[name] = item
    return Record(fields)

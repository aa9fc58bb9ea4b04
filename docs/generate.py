"""Refill the tables in these pages that come from the code. Run it with `make docs`."""

import re
import sys
from pathlib import Path

import numpy as np

from tensorconv.core.elements import ALL_TYPES
from tensorconv.core.tensors.casting import always_fits
from tensorconv.ops.adapt.fitting import stand_in
from tensorconv.registry import FORMATS
from tensorconv.registry.holds import Keeps


def table(header, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


def becomes(holds):
    """The types that the format lacks, grouped by what they become."""
    groups = {}
    for name in ALL_TYPES:
        source, target = np.dtype(name), stand_in(np.dtype(name), holds.dtypes)
        if target is None and source.kind != "c":
            target = np.dtype(holds.dtypes[-1])
        if target is None:
            groups.setdefault("refused", []).append(name)
        elif target != source:
            groups.setdefault(f"→ {target}" + "\\*" * (not always_fits(source, target)), []).append(name)
    return "; ".join(f"{', '.join(names)} {fate}" for fate, names in groups.items()) or "none"


KEPT = {
    "text": Keeps.TEXT,
    "sparse": Keeps.SPARSE,
    "times": Keeps.TIMES,
    "categories": Keeps.CATEGORIES,
    "tables": Keeps.TABLES,
    "attributes": Keeps.ATTRIBUTES,
}
ROWS = sorted(FORMATS, key=lambda row: (row.name, row.version))


def also_kept(holds):
    classes = (
        ["all classes"] if Keeps.ANY_CLASS in holds.keeps else [f"{name} classes" for name in holds.classes]
    )
    return ", ".join([word for word, flag in KEPT.items() if flag in holds.keeps] + classes)


def formats():
    rows = [
        [f"`{row.alias or row.name}`", row.title, " ".join(row.suffixes)]
        + ([row.holds.layout.value, also_kept(row.holds)] if row.holds else ["(read only)", ""])
        for row in ROWS
    ]
    return table(["name", "format", "suffixes", "holds", "keeps beside numbers"], rows)


def types():
    rows = [
        [row.title, " to ".join(map(str, sorted({holds.min_rank, holds.max_rank}))), becomes(holds)]
        for row in ROWS
        if (holds := row.holds)
    ]
    return table(["format", "axes", "types that change"], rows)


def layers():
    sys.path.append(str(Path(__file__).parent.parent))
    from tests.nn.layer_table import HEADING, rows

    return table(HEADING, rows())


def pages():
    """Each page's path and text."""
    tables = {"formats": formats, "types": types, "layers": layers}
    marked = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
    return {
        path: marked.sub(
            lambda found: f"{found[1]}\n{tables[found[2]]()}\n{found[3]}", path.read_text("utf-8")
        )
        for path in Path(__file__).parent.glob("*.md")
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8", newline="\n")

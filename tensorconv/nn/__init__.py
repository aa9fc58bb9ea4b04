"""A Torch7 network, lowered once to a flat graph with shapes, from which the exporters write.

saved modules -> `classes` -> `layers` and containers (`network`) -> `run` -> `operations` in a `graph`
"""

from tensorconv.core.nodes.traits import Class

# PyTorch's. Its native state is the version of each module.
STATE_DICT = Class("Python literal", "state_dict with versions", builtin=True)

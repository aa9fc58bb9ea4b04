"""A Torch7 network, lowered once to a flat graph with shapes, from which the exporters write.

saved modules -> `classes` -> `layers` and containers (`network`) -> `run` -> `operations` in a `graph`
"""

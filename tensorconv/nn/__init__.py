"""A Torch7 network as typed layers: recognition, shape inference and exact rewrites, for all exporters."""

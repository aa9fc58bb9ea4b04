"""NumPy's own files, as `numpy.lib.format` specifies them. Nothing is ever unpickled."""

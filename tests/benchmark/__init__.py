"""Whole processes timed side by side. Run it with `make benchmark`; it is no part of the tests."""

"""Tensors, trees and the files that they move between. Nothing here knows a format's layout."""

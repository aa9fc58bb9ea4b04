"""What the commands and the Python API do. Nothing here prints: it returns notes and raises errors."""

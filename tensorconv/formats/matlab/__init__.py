"""MATLAB's files, and Octave's text. They are column-major, and an array has at least two axes."""

"""Numbers written as text, read and written a block at a time and without loss."""

WORTH_ARROW = 2**17  # numbers, which Python reads in about the time that Arrow takes to be imported

"""Reads that may end in an error."""

import os


def read_to_end(descriptor):
    """The bytes that were delivered, and the errno that ended them, or None at the end of the file."""
    pieces = []
    try:
        while piece := os.read(descriptor, 1 << 16):
            pieces.append(piece)
    except OSError as error:
        return b"".join(pieces), error.errno
    return b"".join(pieces), None

"""A library's failure on a file, as the file's fault."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from pointserve.errors import Malformed, PointserveError, quoted


@contextmanager
def blamed_on(what: str) -> Iterator[None]:
    """Parsers meet damage with whatever exception comes first, and Rust's with a panic."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (PointserveError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        cause = quoted(f"{type(error).__name__}: {error}", 120)
        raise Malformed(f"{what} is damaged ({cause}): save or send the file again") from error

"""What one request may hold, and the error that refuses it."""

from foretell.base.errors import ForetellError

BODY_BYTES = 8 * 2**20
BODY_SECONDS, BODY_RATE = 10, 16 * 2**10
"""A body gets so many seconds to arrive, and one more for each so many bytes that have."""
BATCH = 10_000
"""Events, queries or names in one list."""
K = 1_000
ANSWER_ROWS = 1_000_000
"""Queries times k."""
VECTORS = 50_000
"""Embeddings in one answer."""
TEXT = 1_000
"""Characters in a name or any other value."""
AT_ONCE = 256
"""Requests under way, each of which may hold a body in memory."""

STATED = {
    "body_bytes": BODY_BYTES,
    "batch": BATCH,
    "k": K,
    "answer_rows": ANSWER_ROWS,
    "vectors": VECTORS,
    "text": TEXT,
    "at_once": AT_ONCE,
}


class Refusal(ForetellError):
    """An error that knows its HTTP status. Its field is a path in the body, such as `events[3].time`."""

    def __init__(self, message: str, field: str | None = None, status: int = 422) -> None:
        super().__init__(message, field)
        self.status = status

"""The largest model that tmbench reads. Each limit is far above what a microcontroller holds."""

FILE_BYTES = 512 << 20
TENSOR_BYTES = 256 << 20
CONSTANT_BYTES = 1 << 30  # all together, counting a shared buffer each time and after decoding
RANK = 16
OPERATORS = 100_000
TENSORS = 400_000
SUBGRAPHS = 10_000


class OverLimit(Exception):
    """A file exceeds a limit. The message continues a sentence that starts with its name."""


def check(found: int, limit: int, what: str) -> None:
    if found > limit:
        raise OverLimit(f"has {found:,} {what}; the limit is {limit:,}")

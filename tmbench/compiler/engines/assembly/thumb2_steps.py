"""The loop of a product whose operands lie in two streams, and which has no register to spare."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tmbench.compiler.engines.assembly.code import Code
from tmbench.compiler.engines.assembly.thumb2 import ALIGN

_NEAR = 128  # bytes that a 16-bit load can reach, or nearly


@dataclass(frozen=True)
class Stream:
    """Words that are read in order. The register points at the last word of the finished steps, so
    that the load of that word can move it there at no cost. It moves only as often as is needed to
    keep the other loads 16 bits long."""

    register: str
    words: int  # in each step
    widest: int  # the words of the wider stream: both move together, to keep the code aligned

    def load(self, to: str, word: int, step: int, steps: int) -> str:
        period = _NEAR // (4 * self.widest)
        moves = word + 1 == self.words and (step + 1 == steps or (step + 1) % period == 0)
        offset = 4 * (step % period * self.words + word + 1)
        return f"ldr {to}, [{self.register}, #{offset}]{'!' * moves}"


@dataclass(frozen=True)
class Passes:
    """Splits steps into `first` that stand alone, and then `count` passes of `unroll` each."""

    first: int
    count: int
    unroll: int

    @staticmethod
    def of(steps: int, most: int) -> "Passes":
        """Returns the split with the fewest passes whose code has at most `most` steps."""
        if steps <= most:
            return Passes(steps, 0, 0)
        count = next(n for n in range(2, steps + 1) if steps - steps // n * (n - 1) <= most)
        return Passes(steps - steps // count * count, count, steps // count)

    def loop(
        self, run: Callable[[int], Code], pointer: str, end: str, spare: str
    ) -> Iterator[Code]:
        """`run` gives the code of that many steps. `end` is where the pointer's last value lies."""
        if self.count:
            yield ALIGN, "steps:", run(self.unroll)
            yield f"ldr {spare}, {end}", f"cmp {pointer}, {spare}", "bne.w <-steps"

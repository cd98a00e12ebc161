"""Classes, generators, sorting, large integers, formatting and exceptions."""

import itertools
import math

# Importing these would make the run mostly one of imports.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator


class Point:
    def __init__(self, x: int, y: int) -> None:
        self.x, self.y = x, y

    def __lt__(self, other: "Point") -> bool:
        return math.hypot(self.x, self.y) < math.hypot(other.x, other.y)


def primes() -> "Iterator[int]":
    for n in itertools.count(2):
        if all(n % d for d in range(2, math.isqrt(n) + 1)):
            yield n


points = sorted(Point(p % 17, p % 23) for p in itertools.islice(primes(), 60))
names = {f"{p.x:02}/{p.y / 3:.2f}": p for p in points}
print(",".join(names).split("/")[:3], math.factorial(60) // 7**20)
try:
    names["absent"]
except KeyError as error:
    print(repr(error))

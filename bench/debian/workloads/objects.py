"""Classes, generators, sorting, large integers, formatting and exceptions."""
import itertools
import math


class Point:
    def __init__(self, x, y):
        self.x, self.y = x, y

    def __lt__(self, other):
        return math.hypot(self.x, self.y) < math.hypot(other.x, other.y)


def primes():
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

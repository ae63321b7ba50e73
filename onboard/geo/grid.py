"""An index of things by place, which works at the poles and across the date line."""

import math
from collections import defaultdict
from functools import lru_cache

from drivers.records import METRES_A_DEGREE
from onboard.geo.geodesy import Point

SQUARE_M = 50.0


Square = tuple[bool, int, int]  # whether it is geographic, its row and its column


@lru_cache(1024)
def _squares_round_the_earth(row: int, square_m: float) -> int:
    row_deg = square_m / METRES_A_DEGREE
    return max(round(360 * math.cos(math.radians((row + 0.5) * row_deg)) / row_deg), 1)


def size_of(square: Square) -> Point:
    """Of one of the usual size, in its frame's units."""
    is_geographic, row, _ = square
    if is_geographic:
        return 360 / _squares_round_the_earth(row, SQUARE_M), SQUARE_M / METRES_A_DEGREE
    return SQUARE_M, SQUARE_M


def squares_near(
    point: Point, is_geographic: bool, reach_m: float, square_m: float = SQUARE_M
) -> list[Square]:
    """Every square that holds a place within reach."""
    x, y = point
    scale = METRES_A_DEGREE / square_m if is_geographic else 1 / square_m
    reach, squares = 1.01 * reach_m / square_m, []
    for row in range(math.floor(y * scale - reach), math.floor(y * scale + reach) + 1):
        count = _squares_round_the_earth(row, square_m) if is_geographic else 0
        across = x * count / 360 if count else x * scale
        for column in range(math.floor(across - reach), math.floor(across + reach) + 1):
            squares.append((is_geographic, row, column % count if count else column))
    return squares


class Grid:
    """Numbers, filed by where their things lie."""

    def __init__(self, square_m: float = SQUARE_M) -> None:
        self._square_m = square_m
        self.squares: defaultdict[Square, list[int]] = defaultdict(list)

    def add(self, number: int, point: Point, is_geographic: bool, reach_m: float = 0.0) -> None:
        """In every square within reach."""
        for square in squares_near(point, is_geographic, reach_m, self._square_m):
            if (numbers := self.squares[square])[-1:] != [number]:
                numbers.append(number)

    def remove(self, number: int, point: Point, is_geographic: bool) -> None:
        """One that was added with no reach."""
        self.squares[squares_near(point, is_geographic, 0.0, self._square_m)[0]].remove(number)

    def near(self, point: Point, is_geographic: bool, reach_m: float) -> list[int]:
        """In order: all within reach, and some beyond."""
        squares = squares_near(point, is_geographic, reach_m, self._square_m)
        return sorted({number for square in squares for number in self.squares.get(square, ())})

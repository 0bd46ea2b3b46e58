"""Seeded choices, as plain Python values."""

from collections.abc import Sequence
from typing import TypeVar

from numpy.random import Generator

T = TypeVar("T")
Colour = tuple[int, int, int]

_WORDS = """
    about after again always another around because before best better city coffee could day dinner
    every everyone family finally first found friday friend garden going good great happy harbour here
    holiday home just know last life light little look love market meeting monday morning most music
    never news night nobody office only other people photo place price quiet really report right river
    road school season second share should small someone start still story street summer team that
    their there think this three time today together town travel under until very wait walk water
    weather weekend what when where while winter with without work world would year yesterday your
    a and at for in is it me my of on the to we you
    """
WORDS = tuple(_WORDS.split())


def pick(rng: Generator, options: Sequence[T]) -> T:
    return options[int(rng.integers(len(options)))]


def several(rng: Generator, options: Sequence[T], count: int) -> list[T]:
    """Up to `count` different options, in random order."""
    return [options[i] for i in rng.permutation(len(options))[:count]]


def between(rng: Generator, low: int, high: int) -> int:
    """A whole number from `low` to `high`, both included."""
    return int(rng.integers(low, high + 1))


def colour(rng: Generator, low: int = 0, high: int = 255) -> Colour:
    return between(rng, low, high), between(rng, low, high), between(rng, low, high)


def phrase(rng: Generator, words: int) -> str:
    return " ".join(pick(rng, WORDS) for _ in range(words))


def position(rng: Generator, inner: tuple[int, int], outer: tuple[int, int]) -> tuple[int, int]:
    """A top left corner that keeps `inner` inside `outer`. One seed gives one relative place at any size."""
    return round(rng.random() * (outer[0] - inner[0])), round(rng.random() * (outer[1] - inner[1]))

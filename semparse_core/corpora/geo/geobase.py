"""Reads GeoQuery's facts (Zelle and Mooney 1996), as kinds of things and relations between them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

_FACT = re.compile(r"^(\w+)\(('.*)\)\.\s*$", re.MULTILINE)
_FIELD = re.compile(r"'([^']*)'|(-?[\d.]+(?:e[-+]?\d+)?)")
_MAJOR_CITY, _MAJOR_RIVER = 150_000, 750  # the population and the length that they exceed
_COUNTRY_NAMES = ("us", "united states", "america", "american", "country")
MEASURES = ("population", "area", "len", "elevation", "density", "size")


class Thing(NamedTuple):
    kind: str
    name: str
    state: str = ""  # cities and places share names


Value = Thing | float | str  # the last is a name


@dataclass
class Relation:
    """A set of pairs, indexed from either side."""

    forward: dict[Value, set[Value]] = field(default_factory=dict)
    backward: dict[Value, set[Value]] = field(default_factory=dict)

    def add(self, first: Value, second: Value) -> None:
        self.forward.setdefault(first, set()).add(second)
        self.backward.setdefault(second, set()).add(first)


class Geobase:
    def __init__(self) -> None:
        self.kinds: dict[str, set[Value]] = defaultdict(set)
        self.relations: dict[str, Relation] = defaultdict(Relation)
        self.names: dict[str, set[Thing]] = defaultdict(set)  # by each way to say it, as `plain_name` has it

    def add(self, thing: Thing, states: list[str], aliases: tuple[str, ...] = (), **measures: float) -> Thing:
        """Add a thing that lies in these states. Its size is the first of its area, population, length and height."""
        self.kinds[thing.kind].add(thing)
        self.relations["named"].add(thing, plain_name(thing.name))
        for name in (thing.name, *aliases):
            self.names[plain_name(name)].add(thing)
        for state in states:
            self.relations["loc"].add(thing, Thing("state", state))
        if "population" in measures and "area" in measures:
            measures["density"] = measures["population"] / measures["area"]
        sizes = [measures[name] for name in ("area", "population", "len", "elevation") if name in measures]
        if sizes:
            measures["size"] = sizes[0]
        for name, value in measures.items():
            self.relations[name].add(thing, value)
        return thing

    def add_city(self, name: str, state: str, code: str, **measures: float) -> Thing:
        aliases = (f"{name} {code}", f"{name} {state}", f"{name} city")
        return self.add(Thing("city", name, state), [state], aliases, **measures)


def plain_name(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))


def read_geobase(text: str) -> Geobase:
    """Read the Prolog file of facts."""
    base = Geobase()
    for fact, (first, *rest) in _facts(text):
        if fact == "state":
            code, capital, population, area = rest[:4]
            state = base.add(Thing("state", first), [], (f"{first} state",), population=population, area=area)
            base.relations["capital"].add(state, base.add_city(capital, first, code))
        elif fact == "city":
            base.add_city(rest[1], first, rest[0], population=rest[2])
        elif fact == "river":
            base.add(Thing("river", first), rest[1:], (f"{first} river",), len=rest[0])
        elif fact == "lake":
            base.add(Thing("lake", first), rest[1:], (f"lake {first}",), area=rest[0])
        elif fact == "mountain":
            base.add(Thing("mountain", rest[1], first), [first], (f"mount {rest[1]}",), elevation=rest[2])
        elif fact == "border":
            for neighbour in rest[1:]:
                base.relations["next_to"].add(Thing("state", first), Thing("state", neighbour))
        elif fact == "highlow":
            high = base.add(Thing("place", rest[1], first), [first], elevation=rest[2])
            base.add(Thing("place", rest[3], first), [first], elevation=rest[4])
            base.relations["high_point"].add(Thing("state", first), high)
        elif fact == "country":
            base.add(Thing("country", first), [], _COUNTRY_NAMES, population=rest[0], area=rest[1])
    _derive(base)
    return base


def _facts(text: str) -> Iterator[tuple[str, list[Any]]]:
    """Yield each fact's name and fields. The members of a list follow the other fields."""
    for fact, fields in _FACT.findall(text):
        yield fact, [float(number) if number else name for name, number in _FIELD.findall(fields)]


def _derive(base: Geobase) -> None:
    """Add the kinds and relations that forms use and that the file only implies."""
    kinds, relations = base.kinds, base.relations
    for country in kinds["country"]:
        for thing in relations["named"].forward.keys() - {country}:
            relations["loc"].add(thing, country)
    kinds["town"], kinds["capital"] = kinds["city"], set(relations["capital"].backward)
    for kind, least in (("city", _MAJOR_CITY), ("river", _MAJOR_RIVER)):
        sizes: dict[Value, set[Any]] = relations["size"].forward
        kinds["major"] |= {thing for thing in kinds[kind] if max(sizes.get(thing, [0])) > least}
    relations["capital2"], relations["in"] = relations["capital"], relations["loc"]
    # The raw corpora often give `loc` its arguments the wrong way round. Nothing lies in these, so that can be told.
    for thing, containers in relations["loc"].forward.items():
        for container in containers:
            relations["raw loc"].add(thing, container)
            if isinstance(thing, Thing) and thing.kind in ("city", "river", "mountain"):
                relations["raw loc"].add(container, thing)

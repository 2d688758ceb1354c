"""What an analysis gives: a result, with a detection for each object."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from numpy.typing import NDArray

from echobench import notebook
from echobench.classify.dataset import UNKNOWN
from echobench.classify.prediction import Prediction
from echobench.model import leaves
from echobench.outputs import png_bytes

DEFAULT = "default"
Place = Mapping[str, Any]
"""Where an object is, and how large, by the rig's own keys. Each key ends in its unit."""
_LABELLING = "label", "confidence", "best_label", "taught_label"
_SHOWN_IN = {"m": ("mm", 1e3), "hz": ("Hz", 1), "db": ("dB", 1), "mps": ("m/s", 1)}
_SHOWN_IN |= {unit: (unit, 1) for unit in ("s", "deg", "rad", "mm")}


@dataclass(frozen=True, eq=False)
class Detection(Mapping[str, Any]):
    """One object. `found.x_m` and `found["x_m"]` are the same, and `dict(found)` is its JSON."""

    place: Place
    label: str | None = None
    """None with no model, and `unknown` for a kind that the model was not taught."""
    confidence: float | None = None
    """The probability of the best label."""
    best_label: str | None = None
    """The likeliest class, even where the label is `unknown`. Not every rig gives it."""
    taught_label: str | None = None
    """What a person has said it is."""

    @classmethod
    def predicted(cls, place: Place, prediction: Prediction, row: int = 0) -> Self:
        label, best = str(prediction.labels[row]), str(prediction.best_labels[row])
        return cls(place, label, float(prediction.confidence[row]), best)

    @classmethod
    def from_json(cls, table: Mapping[str, Any]) -> Self:
        own = table.keys() & _LABELLING
        place = {key: value for key, value in table.items() if key not in own}
        return cls(place, **{key: table[key] for key in own})

    def __iter__(self) -> Iterator[str]:
        yield from ("label", "confidence")
        yield from ["best_label"] if self.best_label else []
        yield from self.place
        yield from ["taught_label"] if self.taught_label else []

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, key: str) -> Any:
        return getattr(self, key) if key in _LABELLING and key in iter(self) else self.place[key]

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("place", ()):
            raise AttributeError(f"this detection has no {name}")
        return self.place[name]

    def name(self, unnamed: str) -> str:
        """Its label and how sure that is, or `unnamed` if no model was given."""
        if self.label in (None, UNKNOWN):
            return self.label or unnamed
        return f"{self.label} {self.confidence:.0%}"


@dataclass(frozen=True, eq=False)
class Result:
    """What is in a run. A rig's follower gives the first three fields."""

    objects: list[Detection]
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict, repr=False)
    """What the view and the picture show. Keep it bounded: it is sent at every update."""
    summary: dict[str, Any] = field(default_factory=dict)
    """Further facts, for JSON. `notes`, a list of sentences, is shown to the user."""
    run: str = ""
    rig: str = ""
    method: str = DEFAULT
    simulated: bool = False
    points_used: int = 0
    points_total: int = 0
    model: dict[str, Any] | None = None
    """As `TrainedModel.describe` gives it."""
    plot: Callable[["Result", Path], None] | None = field(default=None, repr=False)
    """Saves its picture. A result that comes from another process has none."""

    def to_json(self) -> dict[str, Any]:
        table = {key: value for key, value in vars(self).items() if key not in ("arrays", "plot")}
        return {**table.pop("summary"), **table, "objects": list(map(dict, self.objects))}

    @property
    def caption(self) -> str:
        """A title that says what is simulated."""
        points = f"{self.points_used:,}"
        if self.points_used < self.points_total:
            points += f" of {self.points_total:,}"
        origin = "simulated" if self.simulated else "measured"
        taught = f"; model trained on {self.model['trained_on']} data" if self.model else ""
        return f"{Path(self.run).name}: {origin}, {points} points{taught}"

    def _repr_html_(self) -> str:
        plot = self.plot
        picture = notebook.picture(lambda: png_bytes(lambda png: plot(self, png))) if plot else ""
        objects = notebook.table(list(map(readable, self.objects)))
        return notebook.lines(self.caption, *self.summary.get("notes", ())) + objects + picture


def readable(found: Mapping[str, Any]) -> dict[str, str]:
    """With units in the headings, and lengths in mm."""
    # The confidence is the best label's, so beside `unknown` it would mislead.
    row, needless = {}, "confidence" if found.get("label") == UNKNOWN else "best_label"
    for key, value in leaves(found):
        if value is None or key == needless:
            continue
        stem, _, ending = key.rpartition("_")
        unit, scale = _SHOWN_IN.get(ending, ("", 1)) if stem else ("", 1)
        name = (stem if unit else key).replace("_", " ")
        heading = (name.capitalize() if len(name) > 1 else name) + f" ({unit})" * bool(unit)
        values = value if isinstance(value, list | tuple) else [value]
        text = (" × " if stem == "size" else ", ").join(_cell(each, scale) for each in values)
        row[heading] = f"{value:.0%}" if key == "confidence" else text
    return row


def _cell(value: Any, scale: float) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float) or (isinstance(value, int) and scale > 1):
        return f"{value * scale:.1f}" if scale > 1 or abs(value) >= 100 else f"{value:.3g}"
    return str(value)

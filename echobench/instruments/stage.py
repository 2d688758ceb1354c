"""What a stage controller's driver supplies. Values are in the controller's own units."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from pydantic import Field

from echobench.instruments.device import Device, DeviceSettings
from echobench.instruments.links import Link, SerialLink

WOULD_FALL = (
    "axis z would fall when its controller cuts the motor's power, as after a restart or a fault. "
    "If a brake holds it then, add this line under [axes.z] in the bench file: "
    'held_by = "brake" (or, if that is what holds it, held_by = "self-locking screw")'
)


class SerialSettings(DeviceSettings):
    link_keys = DeviceSettings.link_keys | {"baud_rate", "rts_cts"}

    baud_rate: int = Field(115200, gt=0)
    """As set on the controller."""
    rts_cts: bool = False
    """Hardware handshake."""


@dataclass(frozen=True)
class Drive:
    """One axis as the bench wants it."""

    channel: str
    unit: str
    low: float
    high: float
    speed: float
    acceleration: float
    vertical: bool = False
    held: bool = False
    """Whether a brake or the mechanism holds it while its motor has no power."""

    def lies_within(self, low: float, high: float) -> bool:
        return low - 1e-6 <= self.low and self.high <= high + 1e-6


class StageStatus(NamedTuple):
    moving: bool
    """Also true of a servo that stands just outside its settling window."""
    positions: Mapping[str, float]


class Stage(Device[SerialSettings]):
    Settings: ClassVar[type[DeviceSettings]] = SerialSettings
    channel_pattern: ClassVar[str] = r"\w{1,16}"
    homes_all_at_once: ClassVar[bool] = False
    halting_costs_reference: ClassVar[bool] = False
    """If so, a move is left to end when a scan only has to repeat a point."""

    drives: Sequence[Drive] = ()
    """The bench's axes on this controller, set before connecting."""
    is_hardware = True
    """False on a simulated or replayed bench, where no move can do harm."""

    @classmethod
    def make_link(cls, role: str, settings: SerialSettings) -> Link:
        line = {"baudrate": settings.baud_rate, "rtscts": settings.rts_cts}
        return SerialLink(role, settings.address, settings.timeout, **line)

    @property
    def channels(self) -> list[str]:
        return [drive.channel for drive in self.drives]

    @property
    def could_fall(self) -> bool:
        return any(drive.vertical and not drive.held for drive in self.drives)

    @property
    def stopped_homing(self) -> str:
        """What a person should know who has stopped a home search."""
        return "Homing was stopped, so home again before the next move"

    def connect(self) -> None:
        # Before the port is opened, because that alone restarts some controllers.
        if self.could_fall and self.is_hardware:
            raise self.refusal(WOULD_FALL)
        super().connect()

    @abstractmethod
    def check(self) -> None:
        """Refuse a controller whose units or limits do not fit the drives. Changes nothing."""

    @abstractmethod
    def configure(self) -> None:
        """Set speeds and accelerations, and read them back."""

    @abstractmethod
    def referenced(self, channel: str) -> bool: ...

    @abstractmethod
    def home(self, channels: Sequence[str], pause: Callable[[], None]) -> None:
        """Reference the axes, calling `pause` between polls. `pause` raises to give up."""

    @abstractmethod
    def move(self, targets: Mapping[str, float]) -> None:
        """Start an absolute move, and return once the controller has accepted it."""

    @abstractmethod
    def status(self) -> StageStatus:
        """Raises PositionInDoubt if the controller reports a fault of an axis."""

    @abstractmethod
    def halt(self) -> None:
        """Stop with one write that gets no reply, so that any thread may call it at any time."""

    def require_fit(self, drive: Drive, unit: str, low: float, high: float) -> None:
        if unit != drive.unit:
            cause = f"axis {drive.channel} counts in {unit}, but the bench says {drive.unit}"
            raise self.refusal(cause)
        if not drive.lies_within(low, high):
            raise self.refusal(
                f"the bench lets axis {drive.channel} go from {drive.low:g} to {drive.high:g} "
                f"{unit}, but the controller only from {low:g} to {high:g}: check its origin "
                "and its travel"
            )

    def require_setting(self, name: str, reply: str, wanted: float) -> None:
        if abs(self.number(reply) - wanted) > 0.01 * wanted:
            raise self.refusal(f"{name} reads {reply} after it was set to {wanted:g}")


def decimal(value: float) -> str:
    """Controllers take no exponents."""
    return f"{round(value, 6) + 0.0:.6f}".rstrip("0").rstrip(".")

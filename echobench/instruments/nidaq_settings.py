"""What is wired to an NI DAQ, as the bench file states it."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from echobench.errors import InputError
from echobench.instruments.device import DeviceSettings
from echobench.model import Duration, Length, Model, Voltage

OUTPUT_RANGE_V = 10.0
INPUT_RANGES_V = (1.0, 2.0, 5.0, 10.0)


def _offered(volts: float) -> float:
    if volts not in INPUT_RANGES_V:
        raise InputError("an input's range is 1 V, 2 V, 5 V or 10 V")
    return volts


_lower = BeforeValidator(lambda name: str(name).strip().lower())
Input = Annotated[str, Field(pattern=r"^ai\d{1,2}$"), _lower]
Output = Annotated[str, Field(pattern=r"^ao\d$"), _lower]
InputRange = Annotated[Voltage, AfterValidator(_offered)]


class Speaker(Model):
    """A speaker behind an amplifier. Its voltages are those at the speaker, not at the DAQ."""

    channel: Output = "ao0"
    """The DAQ's output that drives the amplifier."""
    gain: float = Field(gt=0, strict=True)
    """Volts at the speaker for each volt from the DAQ."""
    limits: tuple[Voltage, Voltage]
    """The lowest and highest voltage allowed at the speaker, bias and chirp together."""
    bias: Voltage
    """The steady voltage at the speaker that the chirp rides on."""
    bias_source: Literal["daq", "external"]
    """"daq" if the bias goes through the amplifier, "external" if it has a supply of its own."""
    ramp: Duration = Field(0.5, ge=0.1, le=10)
    """How long a bias from the DAQ takes to rise or fall."""

    @model_validator(mode="after")
    def _rests_within_limits(self) -> Self:
        if self.bias_source == "daq" and not self.limits[0] <= 0 <= self.limits[1]:
            raise InputError("limits must include 0 V, from which the bias rises")
        self.check(0.0, 0.0)
        return self

    def daq_volts(self, swing: float) -> float:
        """What the DAQ must put out for the speaker to be `swing` volts above its bias."""
        return (swing + self.bias * (self.bias_source == "daq")) / self.gain

    def check(self, lowest: float, highest: float) -> None:
        """Refuse a signal that swings this far about the bias."""
        for swing in (lowest, highest):
            if not self.limits[0] <= (volts := self.bias + swing) <= self.limits[1]:
                raise InputError(
                    f"bias and chirp would put {volts:g} V on the speaker, whose limits are "
                    f"{self.limits[0]:g} V to {self.limits[1]:g} V"
                )
            if abs(needed := self.daq_volts(swing)) > OUTPUT_RANGE_V:
                raise InputError(
                    f"{volts:g} V at the speaker needs {needed:g} V from the DAQ, which gives "
                    f"{OUTPUT_RANGE_V:g} V at most"
                )


class Microphone(Model):
    channel: Input = "ai0"
    """The DAQ's input for the microphone."""
    range: InputRange = 5.0
    """The input reads from minus this to plus this."""
    offset: Length = Field(0.0, ge=0, le=1)
    """From the speaker's centre to the microphone's, along y."""
    delay: Duration = Field(0.0, ge=-0.01, le=0.01)
    """The system delay, which `echobench sonar-delay` measures."""


class Radar(Model):
    """The inputs of the DAQ that record a radar's I and Q."""

    i: Input = "ai1"
    q: Annotated[str, Field(pattern=r"^(ai\d{1,2}|none)$"), _lower] = "ai2"
    """"none" for a radar with one output, which goes to `i`. Its speeds have no sign."""
    range: InputRange = 5.0
    """Both inputs read from minus this to plus this."""

    @property
    def channels(self) -> list[str]:
        return [self.i] if self.q == "none" else [self.i, self.q]

    @model_validator(mode="after")
    def _two_inputs(self) -> Self:
        if self.i == self.q:
            raise InputError('i and q need an input each: with one output, write q = "none"')
        return self


class NiDaqSettings(DeviceSettings):
    address: str = Field("", pattern=r"^((grpc://[\w.\-\[\]:]+:\d+/)?[\w-]+)?$")
    """The name in NI MAX, such as Dev1, or grpc://HOST:PORT/Dev1 for NI's gRPC Device Server."""
    speaker: Speaker | None = None
    microphone: Microphone | None = None
    radar: Radar | None = None

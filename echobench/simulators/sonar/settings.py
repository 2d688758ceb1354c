"""The `[simulation.sonar]` table of a bench."""

from typing import Literal

from pydantic import Field

from echobench.model import Angle, Duration, Humidity, Length, Level, Model, Temperature, Voltage


class Air(Model):
    temperature: Temperature = Field(20.0, ge=-20, le=50)
    """One degree moves an echo from 1.8 m by 3 mm."""
    humidity: Humidity = Field(50.0, ge=0, le=100)


class Target(Model):
    shape: Literal["disc", "cylinder", "hemisphere"]
    """Unturned, a disc and a hemisphere's hollow face the sensor, and a cylinder stands upright."""
    radius: Length = Field(0.05, ge=0.002, le=0.2)
    height: Length | None = Field(None, ge=0.0005, le=0.5)
    """Along the axis. A disc is 4 mm thick and a cylinder as tall as it is wide, unless given."""
    position: tuple[Length, Length, Length] = (1.0, 0.0, 0.0)
    """Of the middle of a disc's face, of a cylinder, or of a hemisphere's opening."""
    yaw: Angle = 0.0
    """Its turn about the vertical."""
    pitch: Angle = 0.0


class Scene(Model):
    targets: tuple[Target, ...] = Field((), max_length=20)
    air: Air = Air()
    offset: Length = Field(0.02, ge=0, le=1)
    """From the speaker's centre to the microphone's, along y."""
    speaker_radius: Length = Field(0.015, ge=0, le=0.05)
    """Sets the width of the beam."""
    gain: Level = Field(40.0, ge=-200, le=100)
    """Of the microphone's amplifier."""
    delay: Duration = Field(20e-6, ge=0, le=0.01)
    """In the electronics, on top of that of the speaker's and the microphone's responses."""
    noise: Voltage = Field(0.0005, ge=0, le=10)
    """The root mean square at the DAQ's input."""
    flutter: Level = Field(0.5, ge=0, le=10)
    """How much an echo's level varies from ping to ping, as in moving air."""
    wobble: Angle = Field(0.005, ge=0, le=0.5)
    """How much a target's angles vary from ping to ping."""
    mount_reflection: float = Field(0.3, ge=0, le=1)
    """How much of an echo the sensor's mount sends out again, to come back from twice as far."""
    clutter: int = Field(4, ge=0, le=1000)
    """The number of small reflectors in the room."""

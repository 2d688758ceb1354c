"""A `[simulation.stages.ROLE]` table: which controller is simulated, and how it is set up."""

from typing import Literal

from pydantic import Field

from echobench.model import Duration, Model


class StageSetup(Model):
    model: str | None = None
    """The controller or firmware, such as "grblHAL" or "E-873". Each driver has a default."""
    settings: dict[int, float] = Field(default_factory=dict)
    """GRBL: numbered settings that differ from the simulator's own."""
    switches: Literal["reference", "limits", "none"] = "reference"
    """GCS 2: a reference switch too, limit switches only, or an absolute encoder and neither."""
    silence_after_limit: Duration = Field(0.0, ge=0)
    """ESP: how long it answers nothing after a limit switch, in real time."""
    jog_speed_decimals: int = Field(5, ge=0, le=9)
    """ESP: the decimals in its reply to `JW?`."""

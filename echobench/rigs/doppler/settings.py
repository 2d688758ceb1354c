"""The settings of the Doppler rig's analysis."""

from pydantic import Field

from echobench.model import Duration, Model


class DopplerSettings(Model):
    """The settings of `recognize` for a Doppler run."""

    until: Duration | None = Field(None, gt=0)
    """Show the minute of recorded time that ends here; by default, the last."""

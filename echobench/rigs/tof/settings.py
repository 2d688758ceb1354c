"""The settings of the ToF rig's analysis."""

from echobench.model import Model
from echobench.rigs.tof.plan import Pixel, Pixels, Region


class TofSettings(Model):
    """Pixels are counted in the camera's whole frame."""

    top: Pixel | None = None
    """With left, height and width: a region in place of the plan's."""
    left: Pixel | None = None
    height: Pixels | None = None
    width: Pixels | None = None
    row: Pixel | None = None
    """With column: the pixel whose history is shown, in place of the region's middle."""
    column: Pixel | None = None

    def region(self, planned: Region) -> Region:
        changes = self.model_dump(include=set(Region.model_fields), exclude_none=True)
        return Region.build(**planned.model_dump() | changes)

    def pixel(self, region: Region) -> Region:
        row = region.top + region.height // 2 if self.row is None else self.row
        column = region.left + region.width // 2 if self.column is None else self.column
        return Region(top=row, left=column, height=1, width=1)

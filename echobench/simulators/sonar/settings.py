"""The `[simulation.sonar]` table of a bench."""

from echobench.model import Model


class Scene(Model):
    pass

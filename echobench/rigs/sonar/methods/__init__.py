"""The ways to learn that `--method` names."""

from echobench.classify.classifiers import Method
from echobench.rigs.sonar.methods.default import DefaultMethod
from echobench.rigs.sonar.methods.paper import PaperMethod

METHODS: dict[str, Method] = {
    "default": DefaultMethod(),
    "paper": PaperMethod("FC"),
    "paper-fsp": PaperMethod("FSP"),
    "paper-fts": PaperMethod("FTS"),
}

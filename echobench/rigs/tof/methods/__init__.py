"""The ways to learn that `--method` names."""

from echobench.classify.classifiers import Method
from echobench.process.tof.transforms import FEATURE_SETS
from echobench.rigs.tof.methods.default import DefaultMethod
from echobench.rigs.tof.methods.paper import PaperMethod

METHODS: dict[str, Method] = {
    "default": DefaultMethod(),
    "paper": PaperMethod(),
    **{name: PaperMethod(name) for name in FEATURE_SETS},
}

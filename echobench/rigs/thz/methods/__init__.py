"""The ways to learn that `--method` names."""

from echobench.rigs.thz.methods.default import DefaultMethod
from echobench.rigs.thz.methods.method import ThzMethod
from echobench.rigs.thz.methods.paper import PaperMethod

METHODS: dict[str, ThzMethod] = {
    "default": DefaultMethod(),
    "paper": PaperMethod("surf"),
    "paper-sift": PaperMethod("sift"),
}

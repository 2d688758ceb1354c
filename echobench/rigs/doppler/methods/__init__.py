"""The ways to learn that `--method` names."""

from echobench.classify.classifiers import Method
from echobench.rigs.doppler.methods.baseline import BaselineMethod
from echobench.rigs.doppler.methods.default import DefaultMethod

METHODS: dict[str, Method] = {"default": DefaultMethod(), "baseline": BaselineMethod()}

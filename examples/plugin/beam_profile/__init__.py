"""Maps a beam with a detector on the stages, and names its mode.

echobench new beam
echobench run plan.toml --bench bench.toml --out beam.h5
echobench beam-width beam.h5
echobench run PLUGIN/lessons.toml --bench bench.toml --out lessons
echobench train lessons --out modes.npz
echobench recognize beam.h5 --model modes.npz --png beam.png
"""

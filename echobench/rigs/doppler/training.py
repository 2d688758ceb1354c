"""The built-in model's training set, straight from the physics."""

from echobench.analysis.recognizer import training_set
from echobench.classify.dataset import Dataset
from echobench.io.mafat import to_dataset
from echobench.process.doppler.spectra import X_BAND_HZ
from echobench.simulators.doppler.sets import IDS_TO_A_SET, RATE_HZ, SNR_DB, Quota, simulate_set
from echobench.spread import Progress

SEED, SITES = 1000, tuple(range(100, 160))
QUOTAS = (
    *(Quota(kind, snr, 2500, 1250, SITES) for kind in ("human", "animal") for snr in SNR_DB),
    Quota("empty", "LowSNR", 1500, 750, SITES),
)


def varied_segments(progress: Progress, cluster: str | None = None) -> Dataset:
    data = training_set(_part, list(enumerate(QUOTAS)), progress, cluster)
    known = {"sample_rate_hz": RATE_HZ, "carrier_hz": X_BAND_HZ}
    return Dataset.of(data.signals, data.labels, data.groups, True, **data.extras, **known)


def _part(numbered: tuple[int, Quota]) -> Dataset:
    number, quota = numbered
    first_id = (10 * SEED + number) * IDS_TO_A_SET
    return to_dataset(simulate_set([quota], [SEED, number], first_id=first_id))

"""The built-in model's training set, straight from the physics."""

from collections.abc import Callable

from echobench.classify.dataset import Dataset
from echobench.process.doppler.spectra import X_BAND_HZ
from echobench.rigs.doppler.mafat import to_dataset
from echobench.simulators.doppler.sets import IDS_TO_A_SET, RATE_HZ, SNR_DB, Quota, simulate_set
from echobench.spread import spread

SEED, SITES = 1000, tuple(range(100, 160))
QUOTAS = (
    *(Quota(kind, snr, 2500, 1250, SITES) for kind in ("human", "animal") for snr in SNR_DB),
    Quota("empty", "LowSNR", 1500, 750, SITES),
)


def training_set(progress: Callable[[int, int], None], cluster: str | None = None) -> Dataset:
    parts = []
    for part in spread(_part, list(enumerate(QUOTAS)), cluster):
        parts.append(part)
        progress(len(parts), len(QUOTAS))
    data, known = Dataset.join(parts), {"sample_rate_hz": RATE_HZ, "carrier_hz": X_BAND_HZ}
    return Dataset.of(data.signals, data.labels, data.groups, True, **data.extras, **known)


def _part(numbered: tuple[int, Quota]) -> Dataset:
    number, quota = numbered
    first_id = (10 * SEED + number) * IDS_TO_A_SET
    return to_dataset(simulate_set([quota], [SEED, number], first_id=first_id))

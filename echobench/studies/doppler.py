"""The MAFAT radar challenge: simulated sets in its format, and a submission to it."""

import zipfile
from pathlib import Path

from echobench.acquire.runfile.layout import require_room
from echobench.analysis.recognizer import find_recognizer, load_model
from echobench.classify.modelfile import TrainedModel
from echobench.errors import InputError
from echobench.files import new_folder, replacing, require_new, require_new_folder
from echobench.io.mafat import FACTS, read_set, write_set
from echobench.simulators.doppler.sets import challenge_sets


def write_simulated_sets(folder: str | Path, seed: int = 0, scale: float = 1.0) -> dict[str, int]:
    """Write the five sets, and the test set again with its labels under answers/.

    Returns the number of segments in each.
    """
    folder = Path(folder)
    if not (0 < scale <= 10 and 0 <= seed < 10**6):
        raise InputError("the scale must be over 0 and at most 10, and the seed under a million")
    require_new_folder(folder)
    require_room(folder, round(scale * 6e8))
    sets = challenge_sets(seed, scale)
    with new_folder(folder) as draft:
        for name, columns in sets.items():
            write_set(draft / name, columns, ("snr_type",) if name == "test" else FACTS)
        (draft / "answers").mkdir()
        write_set(draft / "answers" / "test", sets["test"])
    return {name: len(columns["segment_id"]) for name, columns in sets.items()}


def submit(model: TrainedModel | str | Path, test: str | Path, out: str | Path) -> int:
    """Write the challenge's zip: for each segment, the probability that it is human and not
    animal. Returns the number of segments."""
    model, path = load_model(model), Path(out)
    if model.rig != "doppler" or not {"human", "animal"} <= set(model.classifier.classes):
        raise InputError("a submission takes a Doppler model that knows human and animal")
    require_new(path)
    data = find_recognizer(model.rig).method(model.method).prepare(read_set(Path(test)))
    ids, prediction = data.extras["segment_id"], model.classifier.predict(data)
    human, animal = (
        prediction.probabilities[:, prediction.classes.index(name)].astype(float) + 1e-30
        for name in ("human", "animal")
    )
    rows = zip(ids.tolist(), (human / (human + animal)).tolist(), strict=True)
    text = "segment_id,prediction\n" + "".join(f"{number},{chance}\n" for number, chance in rows)
    with replacing(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("submission.csv", text)
    return len(ids)

"""Show, change and reset the settings that are kept for a run's analysis."""

from pathlib import Path
from typing import Any

from echobench.acquire.runfile.reader import Run
from echobench.analysis.pipeline import Analysis
from echobench.analysis.recognizer import NO_MODEL
from echobench.analysis.settings import FORMAT_VERSION, Kept, settings_file
from echobench.errors import InputError
from echobench.process.sar.settings import ImageSettings


def kept_settings(run: Run | str | Path) -> dict[str, Any]:
    """For JSON: the `file`, what is `chosen` and `for_images`, what was `found`, its `evidence`."""
    run = Run.of(run)
    kept, path = Kept.beside(run), settings_file(run).find()
    results = {name: search["result"] for name, search in kept.found.items()}
    estimate = results.get("estimate", {"settings": {}, "evidence": []})
    typed = ImageSettings.build(**estimate["settings"]).to_table()
    return {
        "file": path and str(path),
        "chosen": kept.chosen,
        "for_images": kept.for_images,
        "found": {name: typed[name] for name in estimate["settings"] if name in typed},
        "evidence": estimate["evidence"],
    }


def keep_settings(run: Run | str | Path, *, method: str | None = None, **settings: Any) -> None:
    """Check `settings` as `recognize` with `method` would, and keep them without an analysis."""
    Analysis(run, NO_MODEL, method, settings).settings.write()


def reset_settings(run: Run | str | Path, *names: str) -> None:
    """Forget the chosen settings of these names, or else all that was chosen and found."""
    run = Run.of(run)
    if not names:
        settings_file(run).delete()
        return
    kept = Kept.beside(run)
    chosen = kept.chosen | kept.for_images
    if unknown := [name for name in names if name not in chosen]:
        known = ", ".join(chosen) or "none"
        raise InputError(f"no {unknown[0]} is kept for {run.path}; its kept settings are: {known}")
    gone = dict.fromkeys(names)
    settings_file(run).write(FORMAT_VERSION, vars(kept.for_parameter(run, gone).overruled_by(gone)))

"""Stop-and-go scans with waves. Everything the commands do is a name here.

Names are imported on first use, so that `import echobench` stays quick.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "EchobenchError": "errors",
    "InputError": "errors",
    "Bench": "acquire.bench",
    "Control": "acquire.control",
    "Column": "acquire.plan",
    "Step": "acquire.step",
    "ThzStep": "rigs.thz.step",
    "Run": "acquire.runfile.reader",
    "connect": "workflows.benches",
    "load_bench": "workflows.benches",
    "simulate": "workflows.benches",
    "check": "workflows.plans",
    "load_plan": "workflows.plans",
    "new": "workflows.plans",
    "resume": "workflows.scans",
    "run": "workflows.scans",
    "Campaign": "acquire.campaign",
    "Scan": "acquire.campaign",
    "check_campaign": "workflows.campaigns",
    "resume_campaign": "workflows.campaigns",
    "run_campaign": "workflows.campaigns",
    "campaign_info": "workflows.campaign_folder",
    "campaign_runs": "workflows.campaign_folder",
    "campaign_table": "workflows.campaign_folder",
    "info": "workflows.runs",
    "recognize": "workflows.recognition",
    "train": "workflows.learning",
    "evaluate": "workflows.learning",
    "predict": "workflows.learning",
    "label": "workflows.labels",
    "kept_settings": "workflows.analysis_settings",
    "keep_settings": "workflows.analysis_settings",
    "reset_settings": "workflows.analysis_settings",
    "LiveAnalysis": "workflows.live",
    "load_model": "rigs.recognition",
    "Dataset": "classify.dataset",
    "demo": "workflows.demo",
    "doctor": "workflows.doctor",
    "ThzPlan": "rigs.thz.plan",
    "image": "rigs.thz.imaging",
    "import_run": "rigs.thz.importing",
    "ImageSettings": "process.sar",
    "reconstruct": "process.sar",
    "stream": "workflows.streams",
    "audit": "workflows.audit",
    "DopplerPlan": "rigs.doppler.plan",
    "import_recording": "rigs.doppler.importing",
    "follow_runs": "rigs.doppler.following",
    "write_simulated_sets": "rigs.doppler.mafat",
    "submit": "rigs.doppler.mafat",
    "SonarPlan": "rigs.sonar.plan",
    "TofPlan": "rigs.tof.plan",
    "describe_import": "rigs.thz.importing",
    "autofocus": "rigs.thz.imaging",
    "Image": "rigs.thz.imagefile",
    "Calibration": "rigs.thz.calibration",
    "calibrate_one_port": "rigs.thz.calibrating",
    "calibrate_reflector": "rigs.thz.calibrating",
    "correct": "rigs.thz.correcting",
    "export": "workflows.exporting",
    "save_figure": "workflows.exporting",
    "open_dataset": "workflows.datasets",
    "open_campaign": "workflows.datasets",
    "process_campaign": "workflows.batch",
    "report": "workflows.report",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'echobench' has no attribute {name!r}")
    return getattr(import_module(f"echobench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

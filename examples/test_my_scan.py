"""A lab's own tests, which need no hardware. The fixtures come with echobench."""

import echobench

PLAN = echobench.ThzPlan.build(
    aperture={
        "y": {"start": "-10 mm", "stop": "10 mm", "step": "2 mm"},
        "z": {"start": "-10 mm", "stop": "10 mm", "step": "2 mm"},
    },
    sweep={"start": "325 GHz", "stop": "500 GHz", "points": 1601, "if_bandwidth": "10 kHz"},
)


def test_the_reflector_is_found_although_the_link_drops(simulated_bench, tmp_path):
    fault = {"instrument": "vna", "kind": "dropped-link", "after": 200}
    bench = simulated_bench("sim:thz-point", faults=[fault])
    run = echobench.run(PLAN, bench, tmp_path / "run.h5")
    assert echobench.info(run)["glitches"] == 1
    assert abs(echobench.image(run).peak().x_m - 1) < 0.001


def test_a_recorded_scan_replays(replayed_bench, tmp_path):
    # In a lab, record once on the real bench with --record, and commit the transcript.
    transcript = tmp_path / "scan.jsonl"
    recorded = echobench.run(PLAN, "sim:thz-point", tmp_path / "lab.h5", record=transcript)
    replayed = echobench.run(PLAN, replayed_bench(transcript), tmp_path / "ci.h5")
    assert (replayed.read("sweeps") == recorded.read("sweeps")).all()

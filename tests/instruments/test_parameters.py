"""Several S-parameters on each SCPI analyser, with one extender module or two."""

from contextlib import contextmanager

import numpy as np
import pytest

import echobench
from echobench.instruments.device import find_driver
from echobench.instruments.errors import Glitch, InstrumentError
from echobench.instruments.vna import Sweep
from echobench.simulators.launch import serve
from echobench.simulators.settings import Simulation
from echobench.simulators.thz.settings import Scene
from echobench.simulators.thz.world import World
from tests.simulators.wire_client import tell

MODULE = {"band": [75e9, 110e9], "rf_limit": 10.0, "lo_limit": 10.0}
STORED = MODULE | {"configuration": "WR10"}
FACTORS = MODULE | {"rf_multiplier": 6, "lo_multiplier": 8, "intermediate_frequency": 100e6}
SECOND = {"rf_limit": 3.0, "lo_limit": 4.0}


def two_modules(driver, first, lo_port, second_lo_port):
    second = SECOND | {"lo_port": second_lo_port}
    return {"driver": driver, "extender": first | {"lo_port": lo_port, "second_module": second}}


ANALYSERS = {
    "pna": two_modules("keysight-pna", STORED, 3, 3),
    "direct": two_modules("keysight-pna", FACTORS, 3, 4),
    "zva": two_modules("rohde-schwarz-zva", STORED, 4, 4),
    "bare-pna": {"driver": "keysight-pna"},
    "bare-zva": {"driver": "rohde-schwarz-zva"},
    "znb": {"driver": "rohde-schwarz-znb"},
}
WITH_MODULES = "pna", "direct", "zva"
SCENE = Scene.build(
    objects=[{"position": [0.3, 0.01, 0]}],
    second_module={"offset": [0, 0.04, 0], "faces": "ahead"},
    noise=False,
)
ALL = ["S21", "S11", "S22", "S12"]


@pytest.fixture(scope="module")
def lab():
    with serve(Simulation(scene=SCENE), ANALYSERS, {}) as running:
        yield running


def sweep_for(role, *parameters, **changes):
    start, stop = (75e9, 110e9) if role in WITH_MODULES else (8e9, 18e9)
    given = {"parameters": parameters or None, **changes}
    return Sweep.build(start=start, stop=stop, points=51, if_bandwidth=1e3, **given)


def truth(sweep, parameter):
    return World(SCENE).sweep((0, 0, 0), sweep.frequencies, 1e3, parameter=parameter)


def assert_same(sweeps, expected):
    np.testing.assert_allclose(sweeps, expected, rtol=0, atol=1e-5 * np.abs(expected).max())


@contextmanager
def left_with(lab, role, *commands, **changes):
    """The driver, for an analyser that its last user has left so. No module may come to harm."""
    tell(lab, role, "*RST;*CLS;:OUTP OFF", *commands)
    table, before = ANALYSERS[role] | changes, len(lab.events())
    kind = find_driver(table["driver"])
    settings = kind.Settings.build(address=lab.addresses[role], **table)
    vna = kind(role, settings, kind.make_link(role, settings))
    try:
        yield vna
    finally:
        vna.link.close()
    assert lab.events()[before:] == []


def measure(vna, sweep):
    vna.connect()
    setup = vna.configure(sweep)
    vna.trigger()
    vna.finish()
    return vna.fetch(), setup


@pytest.mark.parametrize("role", ANALYSERS)
def test_traces_measured_together_equal_each_alone_and_the_scene(lab, role):
    sweep = sweep_for(role, *ALL)
    with left_with(lab, role) as vna:
        together, _ = measure(vna, sweep)
        for parameter, row in zip(ALL, together, strict=True):
            (alone,), _ = measure(vna, sweep_for(role, parameter))
            assert_same(row, alone)
            assert_same(row, truth(sweep, parameter))
    assert np.abs(together[1] - together[2]).max() > 1e-3 * np.abs(together[1]).max()


@pytest.mark.parametrize("role", ["pna", "zva", "znb"])
def test_scikit_rf_reads_the_same(lab, role):
    from skrf.vi.vna import keysight, rohde_schwarz

    with left_with(lab, role) as vna:
        ours, _ = measure(vna, sweep_for(role, "S11", "S12", "S21", "S22"))
    client = {"pna": keysight.PNA, "zva": rohde_schwarz.ZVA, "znb": rohde_schwarz.ZNA}[role]
    theirs = client(lab.addresses[role])
    with theirs._resource:
        network = theirs.ch1.get_snp_network((1, 2))
    for row, expected in zip(network.s.reshape(-1, 4).T, ours, strict=True):
        assert_same(row, expected)


@pytest.mark.parametrize("role", ["pna", "zva", "znb"])
def test_a_sweep_takes_its_time_once_for_each_source_port(lab, role):
    with left_with(lab, role) as vna:
        for parameters, ports in (ALL, 2), (["S11", "S21"], 1):
            measure(vna, sweep := sweep_for(role, *parameters))
            began = lab.clock.now()
            vna.trigger()
            vna.finish()
            times = [lab.clock.now() - began, vna.sweep_time, vna.settings.sweep_time(sweep)]
            assert times == pytest.approx([ports * 51 / 1e3] * 3)


@pytest.mark.parametrize("role", WITH_MODULES)
def test_each_module_gets_its_own_level(lab, role):
    extender = ANALYSERS[role]["extender"]
    quieter = extender | {"second_module": extender["second_module"] | {"rf_level": 2.0}}
    with left_with(lab, role) as vna:
        with pytest.raises(echobench.InputError, match="RF limit of 3 dBm on port 2"):
            measure(vna, sweep_for(role, *ALL, power=8.0))
        _, setup = measure(vna, sweep_for(role, "S11", "S21", power=8.0))
        assert setup.levels[1] == 8
        assert setup.levels[2] <= 0
    with left_with(lab, role, extender=quieter) as vna:
        _, setup = measure(vna, sweep_for(role, *ALL, power=8.0))
        assert (setup.levels[1], setup.levels[2]) == (8, 2)


@pytest.mark.parametrize(
    ("role", "commands", "which"),
    [
        ("pna", ["SOUR:POW:COUP OFF;:SOUR:POW2 5"], "rf"),
        ("pna", ["SOUR:POW2:CORR:OFFS 10"], "rf"),
        ("pna", ["SOUR:POW:COUP OFF;:SOUR:POW3 5"], "lo"),
        ("direct", ["SOUR:POW:COUP OFF;:SOUR:POW4 5;POW4:MODE ON"], "lo"),
        ("zva", ["SOUR:POW2:OFFS 5,ONLY"], "rf"),
    ],
)
def test_the_second_module_is_guarded_even_for_s11(lab, role, commands, which):
    """A two-port calibration drives it, as the simulator's own reckoning shows."""
    commands = ["SENS:CORR ON", *commands]
    tell(lab, role, "*RST;:OUTP OFF", *commands, "OUTP ON")
    event = lab.events()[-1]
    assert (event["input"], event["module"], event["level"]) == (which, 2, 5)
    refused = pytest.raises(InstrumentError, match=f"second module's {which.upper()} power")
    with left_with(lab, role, *commands) as vna, refused:
        measure(vna, sweep_for(role))


@pytest.mark.parametrize(
    ("role", "commands"),
    [
        ("pna", ["CALC:PAR:EXT 'back',S12", "SOUR:POW:COUP OFF;:SOUR:POW2 9"]),
        ("zva", ["CALC:PAR:SDEF 'back','S12'", "SOUR:POW2:OFFS 9,ONLY"]),
    ],
)
def test_a_trace_left_over_does_not_drive_a_module_that_the_bench_omits(lab, role, commands):
    one_module = ANALYSERS[role]["extender"] | {"second_module": None}
    with left_with(lab, role, *commands, extender=one_module) as vna:
        vna.connect()
        assert vna.examine()[-2:] == [
            "shows S11, S12",
            "measures S11 unless a plan names its parameters",
        ]
        shown, deleted = measure(vna, sweep_for(role))[1].warnings
    assert "showed S12, but the scan measures only S11" in shown
    assert "deleted the trace back (S12)" in deleted


@pytest.mark.parametrize(
    ("role", "command"), [("pna", "SOUR:POW2:MODE OFF"), ("znb", "SOUR:POW2:STAT OFF")]
)
def test_a_source_port_that_is_switched_off_is_refused(lab, role, command):
    refused = pytest.raises(InstrumentError, match="port 2 is switched off")
    with left_with(lab, role, command) as vna, refused:
        measure(vna, sweep_for(role, "S12"))


@pytest.mark.parametrize(
    ("role", "command"), [("pna", "CALC:PAR:MOD S12"), ("znb", "CALC:PAR:MEAS 'Trc1','S22'")]
)
def test_a_trace_that_is_changed_in_mid_scan_is_a_glitch_and_is_set_up_again(lab, role, command):
    sweep = sweep_for(role, "S11", "S21")
    with left_with(lab, role) as vna:
        before, _ = measure(vna, sweep)
        tell(lab, role, command)
        with pytest.raises(Glitch, match=r"PAR:CAT.* changed"):
            vna.fetch()
        assert_same(measure(vna, sweep)[0], before)


def settings_with(second):
    extender = STORED | {"lo_port": 3, "lo_level": 4.0, "second_module": second}
    return find_driver("keysight-pna").Settings.build(driver="keysight-pna", extender=extender)


@pytest.mark.parametrize(
    ("second", "parameter", "cause"),
    [
        (None, "S21", "S21 needs a module on port 2"),
        (None, "S12", "S12 needs a module on port 2"),
        (SECOND | {"lo_port": 3}, "S31", "S31 needs a module on port 3"),
        ({"lo_port": 3, "lo_limit": 4.0, "receive_only": True}, "S22", "only receives"),
        ({"lo_port": 3, "lo_limit": 4.0}, "S21", "give either its label's rf_limit"),
        ({"lo_port": 3, "rf_limit": 4.0}, "S21", "lo_limit is missing"),
        (SECOND | {"lo_port": 3, "lo_limit": 3.0}, "S21", "over the lo_limit of 3 dBm"),
        (SECOND | {"lo_port": 3, "lo_level": 0.0}, "S21", "only the first has an lo_level"),
        (SECOND | {"lo_port": 4, "rf_level": 4.0}, "S21", "over the rf_limit of 3 dBm"),
        (SECOND | {"lo_port": 4, "rf_port": 1}, "S21", "an rf_port of its own"),
        (SECOND | {"lo_port": 4, "rf_port": 3}, "S31", "must differ"),
    ],
)
def test_a_port_with_no_module_or_no_limit_is_refused_unconnected(second, parameter, cause):
    with pytest.raises(echobench.InputError, match=cause):
        settings_with(second).check(sweep_for("pna", parameter))


def test_a_module_that_only_receives_measures_transmission(lab):
    second = {"lo_port": 3, "lo_limit": 4.0, "receive_only": True}
    extender = ANALYSERS["pna"]["extender"] | {"second_module": second}
    with left_with(lab, "pna", extender=extender) as vna:
        (row,), setup = measure(vna, sweep := sweep_for("pna", "S21"))
    assert_same(row, truth(sweep, "S21"))
    assert list(setup.levels) == [1, 3]


@pytest.mark.parametrize(("variant", "model"), [(None, "ZNB20"), ("znle", "ZNLE18")])
def test_qcodes_gets_the_same_sweeps_from_a_znb_and_the_driver_follows_it(variant, model):
    drivers = pytest.importorskip("qcodes.instrument_drivers.rohde_schwarz.ZNB")
    simulation = Simulation(scene=SCENE, protocol="vxi-11", analyser_variant=variant)
    sweep, theirs = sweep_for("znb", *ALL), []
    with serve(simulation, {"znb": ANALYSERS["znb"]}, {}) as lab:
        address = lab.addresses["znb"]
        assert "127.0.0.1" in address
        client = drivers.RohdeSchwarzZNBBase("znb", address, visalib="@py")
        try:
            client.rf_on()
            for channel in (getattr(client, parameter) for parameter in ALL):
                channel.start(sweep.start)
                channel.stop(sweep.stop)
                channel.npts(sweep.points)
                channel.bandwidth(1000)
                channel.power(-5)
                size, phase = channel.trace_mag_phase()
                theirs.append(size * np.exp(1j * phase))
                np.testing.assert_allclose(channel.trace(), 20 * np.log10(size), atol=1e-3)
            assert client.ask("SYST:ERR?").startswith("0,")
        finally:
            client.close()
        # It has left four channels sweeping, with averaging on.
        kind = find_driver("rohde-schwarz-znb")
        settings = kind.Settings(address=address, **ANALYSERS["znb"])
        vna = kind("znb", settings, kind.make_link("znb", settings))
        try:
            ours, _ = measure(vna, sweep)
        finally:
            vna.link.close()
    assert model in vna.identity
    for parameter, row, expected in zip(ALL, ours, theirs, strict=True):
        assert_same(row, expected)
        assert_same(row, truth(sweep, parameter))

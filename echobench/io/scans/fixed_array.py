"""Antennas that stand still, each on a port, and one file with the S-parameters between them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from echobench.errors import InputError
from echobench.io.scans import places as where
from echobench.io.scans.contents import Contents
from echobench.io.scans.settings import ImportSettings
from echobench.io.scans.source import Source
from echobench.io.traces import Traces, parameter_name, ports_of
from echobench.process.numerics import Integers


def read_fixed_array(traces: Traces, settings: ImportSettings) -> Source:
    """Each channel, from one antenna to another, becomes a point with its own receiver."""
    settings.refuse("choose an array's parameters with --channels", "parameter")
    if not settings.positions:
        raise InputError("--channels numbers the antennas that --positions lists: give both")
    beside = Contents(traces.path, {}, settings)
    table = settings.table(beside.file(settings.positions) or Path(settings.positions))
    antennas = where.numbered(table, settings)
    ports = max((max(ports_of(name) or [0]) for name in traces.names), default=0)
    if len(antennas.positions_m) != ports:
        raise InputError(
            f"{table.path} lists {len(antennas.positions_m):,} antennas, and {traces.path} has "
            f"{ports} ports: give it a row for each port, in order"
        )
    if settings.channels:
        pairs = beside.channels(settings.channels)
        first = where.first_number(pairs, ports, settings.channels)
        channels, note = pairs.astype(int) + 1 - first, f"antennas are numbered from {first}"
    else:
        channels, note = _measured(traces)
    names = [parameter_name(receiver, sender) for sender, receiver in channels.tolist()]
    for name in filter(traces.is_filler, names):
        raise traces.not_measured(name, "leave it out of --channels")
    senders, receivers = antennas.positions_m[channels.T - 1]
    places = replace(antennas, positions_m=senders, receivers_m=receivers)
    sweeps = np.array([traces.sweep(name) for name in names])
    blocks = iter([(np.arange(len(sweeps)), sweeps)])
    return Source(traces.frequencies_hz, places, blocks, [note, *traces.notes])


def _measured(traces: Traces) -> tuple[Integers, str]:
    """(channel, 2): transmitter and receiver. An antenna's own mismatch would drown the scene."""
    pairs = [ports[::-1] for ports in map(ports_of, traces.measured) if ports]
    if not pairs:
        raise traces.not_measured("every parameter")
    between = [pair for pair in pairs if pair[0] != pair[1]]
    which = "transmissions are read, and no reflections" if between else "reflections are read"
    channels = np.array(sorted(between or pairs))
    return channels, f"all {len(channels):,} {which} (--channels chooses others)"

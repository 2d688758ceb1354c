"""Sweeps as analysers and field solvers write them. Each writer takes {name: sweep}."""

import numpy as np

HERTZ = {"Hz": 1, "kHz": 1e3, "MHz": 1e6, "GHz": 1e9}


def pair(value, form):
    if form == "RI":
        return value.real, value.imag
    size = abs(value) if form == "MA" else 20 * np.log10(abs(value) or 1e-10)
    return size, np.angle(value, deg=True)


def rows(f, sweeps, form, separator, number="{:.12E}", end=""):
    cells = ([each, *(x for s in sweeps for x in pair(s[n], form))] for n, each in enumerate(f))
    return "".join(separator.join(map(number.format, row)) + end + "\n" for row in cells)


def matrix(traces, ports):
    zero = 0 * next(iter(traces.values()))
    return [[traces.get(f"S{to + 1}{of + 1}", zero) for of in range(ports)] for to in range(ports)]


def two_port(f, traces, form, after=""):
    (s11, s12), (s21, s22) = matrix(traces, 2)
    body = rows(f / 1e6, [s11, s21, s12, s22], form, " ", end=after)
    return f"! 測定 日付\n# MHZ S {form} R 50\n{body}"


def hfss(f, traces, form):
    traces = {name: np.append(np.nan if form == "RI" else 1, s) for name, s in traces.items()}
    return two_port(
        np.append(0, f), traces, form, "\n! Gamma ! 0 1 0 1\n! Port Impedance 9 0 9 0\n"
    )


def with_noise(f, traces, form):
    return two_port(f, traces, form) + f"! noise\n{f.min() / 1e6} .7 .6 69 .4\n1e9 .7 .6 69 .4\n"


def three_port(f, traces, form):
    lines = [rows(f, row, form, "\t").splitlines() for row in matrix(traces, 3)]
    records = (
        a + "".join("\n\t" + x.split("\t", 1)[1] for x in rest)
        for a, *rest in zip(*lines, strict=True)
    )
    return f"# Hz S {form} R 50\n" + "\n".join(records)


def version_2(f, traces, form):
    body = rows(f / 1e9, [s for row in matrix(traces, 2) for s in row], form, " ")
    return (
        f"[Version] 2.0\n# GHz S {form} R 50\n[Number of Ports] 2\n[Two-Port Data Order] 12_21\n"
        f"[Number of Frequencies] {len(f)}\n[Reference]\n50 50\n[Network Data]\n{body}[End]\n"
    )


def pna(f, traces, form, channel=1):
    parts = {"RI": ("REAL", "IMAG"), "DB": ("DB", "DEG"), "MA": ("MAG", "DEG")}[form]
    header = "".join(f",{name}({part})" for name in traces for part in parts)
    return (
        "!CSV A.01.01\n!Keysight Technologies,N5227B,MY0000,A.13.95.09\n"
        "!Date: Monday, May 06, 2024 10:15:00\n!Source: Standard\n\n"
        f"BEGIN CH{channel}_DATA\nFreq(Hz){header}\n{rows(f, traces.values(), form, ',')}END\n\n"
    )


def pna_channels(f, traces, form):
    return "".join(pna(f, {name: s}, form, n) for n, (name, s) in enumerate(traces.items(), 1))


def pna_displayed(f, traces, form):
    header = "".join(f",{name} Log Mag(dB)" for name in traces)
    header += "".join(f",{name} Phase(°)" for name in traces)
    columns = [f, *(20 * np.log10(abs(s)) for s in traces.values())]
    columns += [np.angle(s, deg=True) for s in traces.values()]
    body = "".join(",".join(map(str, row)) + "\n" for row in np.transpose(columns))
    return f"!CSV A.01.01\n\nBEGIN CH1_DATA\nFreq(Hz){header}\n{body}END\n"


def fieldfox(f, traces, form):
    header = "".join(f",{name} {part}" for name in traces for part in ("Real", "Imag"))
    return (
        f"! FILETYPE CSV\n! VERSION 1.0,1\n! MODEL N9918A\n! DATA Freq{header}\n! FREQ UNIT GHz\n"
        f"! DATA UNIT \nBEGIN\n{rows(f / 1e9, traces.values(), 'RI', ',')}END\n"
    )


def rohde_schwarz(f, traces, form, separator=";", top="# Version 1.00\n#\n"):
    parts = {"RI": ("re", "im"), "DB": ("db", "ang"), "MA": ("mag", "ang")}[form]
    names = [f"{part}:Trc{n}_{name}" for n, name in enumerate(traces, 1) for part in parts]
    body = rows(f, traces.values(), form, separator, end=separator)
    return top + separator.join(["freq[Hz]", *names, "\n"]) + body


def german(f, traces, form):
    return rohde_schwarz(f, traces, form).replace(".", ",")


def for_matlab(f, traces, form):
    return rohde_schwarz(f, traces, form, ", ", "% Version 1.00\n%\n% ")


def spaced(f, traces, form):
    return rohde_schwarz(f, traces, form, " ")


def citi(f, traces, form):
    word = {"RI": "RI", "MA": "MAGANGLE", "DB": "DBANGLE"}[form]
    text = f"CITIFILE A.01.00\n#NA VERSION HP8510C\nNAME DATA\nVAR FREQ MAG {len(f)}\n"
    text += "".join(f"DATA S[{name[1]},{name[2]}] {word}\n" for name in traces)
    if np.array_equal(f, np.linspace(f[0], f[-1], len(f))):
        text += f"SEG_LIST_BEGIN\nSEG {f[0]} {f[-1]} {len(f)}\nSEG_LIST_END\n"
    else:
        text += "VAR_LIST_BEGIN\n" + "".join(f"{each}\n" for each in f) + "VAR_LIST_END\n"
    blocks = ("".join("{},\t{}\n".format(*pair(v, form)) for v in s) for s in traces.values())
    return text + "".join(f"BEGIN\n{block}END\n" for block in blocks)


def citi_packages(f, traces, form):
    return "".join(citi(f, {name: s}, form) for name, s in traces.items())


WRITERS = {
    two_port: ".s2p",
    hfss: ".s2p",
    with_noise: ".S2P",
    three_port: ".s3p",
    version_2: ".ts",
    pna: ".csv",
    pna_channels: ".csv",
    pna_displayed: ".CSV",
    fieldfox: ".csv",
    rohde_schwarz: ".csv",
    german: ".csv",
    for_matlab: ".dat",
    spaced: ".dat",
    citi: ".cti",
    citi_packages: ".citi",
}

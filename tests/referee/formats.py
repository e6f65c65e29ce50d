"""A search as limitscan's input: typed, as a datacard, or as a HistFactory workspace."""

import json
import tempfile
from pathlib import Path

import numpy as np

import limitscan
from referee.shapes import FORMS, SKEWED

EFFECTS = {
    "typed": {"lognormal", "asymmetric", "shape", "sigma", "mc", "control", "free", "scale", "resolution", "slope"},
    "datacard": {"lognormal", "asymmetric", "shape", "flat", "control", "free"},
    "histfactory": {"lognormal", "asymmetric", "shape", "mc", "control", "free"},
}
SCALINGS = {
    "typed": {"background", "signal", "root"},
    "datacard": {"background", "signal", "root", "mixing"},
    "histfactory": {"background", "signal"},
}


def formats_of(search):
    """The formats that can hold this search."""
    if any(channel.edges or channel.covariance for channel in search.channels):
        return ["typed"]
    effects = {effect.kind for sample in search.samples for effect in sample.effects}
    scalings = {sample.scaling for sample in search.samples}
    return [name for name in EFFECTS if effects <= EFFECTS[name] and scalings <= SCALINGS[name]]


def inputs(search):
    """Return the config, and the text of the files beside it."""
    if search.format == "datacard":
        return {"channels": {"card": {"datacard": "card.txt"}}}, _card(search)
    if search.format == "histfactory":
        return {"channels": {"workspace": {"histfactory": "ws.json"}}}, {"ws.json": json.dumps(_workspace(search))}
    return {"channels": {channel.name: _typed_channel(channel) for channel in search.channels}}, {}


def write(search, folder):
    config, files = inputs(search)
    for name, text in (files | {"scan.yaml": json.dumps(config)}).items():
        Path(folder, name).write_text(text + "\n")
    return Path(folder, "scan.yaml")


def model_of(search):
    if search.format == "typed":
        return limitscan.load(inputs(search)[0]).model()
    with tempfile.TemporaryDirectory() as folder:
        return limitscan.load(write(search, folder)).model()


def _percent(factor):
    return f"{100 * (factor - 1):+.10g}%"


def _typed_sample(sample):
    typed = {"yields": sample.yields}
    if sample.forms:
        forms = [FORMS[name].typed for name in sample.forms]
        return {"envelope": forms} if len(forms) > 1 else forms[0]
    if sample.slope is not None:
        return {"shape": "exponential"}
    if sample.peak:
        typed = {"yields": sample.yields[0], "shape": "gaussian", "position": sample.peak[0], "width": sample.peak[1]}
    if sample.tail:
        typed |= {"shape": "crystal_ball", "low_tail": dict(zip(("alpha", "n"), sample.tail, strict=True))}
    if sample.skew:
        typed |= {"shape": "formula", "formula": SKEWED.format(sample.skew)}
    for effect in sample.effects:
        key = f"{effect.kind}_uncertainties" if effect.kind in ("scale", "resolution") else "uncertainties"
        match effect.kind:
            case "mc":
                typed["mc_errors"] = [effect.up * sample.yields[0]]
                continue
            case "alpha" | "n":
                least, nominal = (effect.kind == "n"), typed["low_tail"][effect.kind]
                up, down = (least + (nominal - least) * effect.up**side for side in (1, -1))
                typed["low_tail"][f"{effect.kind}_uncertainties"] = {effect.name: {"up": up, "down": down}}
                continue
            case "asymmetric":
                size = {"up": _percent(effect.up), "down": _percent(effect.down)}
            case "shape":
                size = {"up": effect.up, "down": effect.down}
            case "sigma":
                size = {"sigma": effect.up}
            case "control":
                size = {"control_events": effect.up} | ({} if effect.up else {"transfer": effect.down})
            case "free":
                size = "free"
            case _:
                size = _percent(effect.up).lstrip("+")
        typed.setdefault(key, {})[effect.name] = size
    return typed


def _typed_channel(channel):
    typed = {"observed": channel.observed}
    typed |= {key: value for key in ("edges", "covariance") if (value := getattr(channel, key))}
    for sample in channel.samples:
        if sample.scaling == "root":
            typed["interference"] = _typed_sample(sample)
        else:
            typed.setdefault(f"{sample.scaling}s", {})[sample.name] = _typed_sample(sample)
    return typed


def _workspace(search):
    def modifier(sample, effect):
        match effect.kind:
            case "lognormal" | "asymmetric":
                return "normsys", {"hi": effect.up, "lo": effect.down or 1 / effect.up}
            case "shape":
                return "histosys", {"hi_data": effect.up, "lo_data": effect.down}
            case "mc":
                return "staterror", [effect.up * sample.yields[0]]
            case "control":
                return "shapesys", [sample.yields[0] / effect.up**0.5]
        return "normfactor", None

    def written(sample):
        modifiers = [(effect.name, *modifier(sample, effect)) for effect in sample.effects]
        modifiers += [("mu", "normfactor", None)] * (sample.scaling == "signal")
        modifiers = [dict(zip(("name", "type", "data"), entry, strict=True)) for entry in modifiers]
        return {"name": sample.name, "data": sample.yields, "modifiers": modifiers}

    free = [{"name": name, "bounds": [[0, p.high]]} for name, p in search.parameters.items() if not p.constraint]
    measured = [{"name": name, "auxdata": [value], "inits": [value]} for name, value in search.auxdata.items()]
    return {
        "version": "1.0.0",
        "channels": [{"name": c.name, "samples": [written(sample) for sample in c.samples]} for c in search.channels],
        "observations": [{"name": c.name, "data": c.observed} for c in search.channels],
        "measurements": [{"name": "made_up", "config": {"poi": "mu", "parameters": free + measured}}],
    }


def _card(search):
    """A channel with a shape is a table of histograms. Otherwise each bin is a counting bin of the card."""
    shapes, table, observed, columns = [], ["channel,process,systematic,bin,sum_w,sum_ww"], {}, []
    for channel in search.channels:
        if not any(effect.kind == "shape" for sample in channel.samples for effect in sample.effects):
            for i, count in enumerate(channel.observed):
                observed[f"{channel.name}{i}"] = count
                columns += [(f"{channel.name}{i}", s, s.yields[i]) for s in channel.samples if s.yields[i]]
            continue
        shapes.append(f"shapes * {channel.name} shapes.csv $CHANNEL:$PROCESS $CHANNEL:$PROCESS:$SYSTEMATIC")
        observed[channel.name] = -1
        columns += [(channel.name, sample, -1) for sample in channel.samples]
        histograms = [("data_obs", "nominal", channel.observed)]
        for sample in channel.samples:
            histograms.append((sample.name, "nominal", sample.yields))
            for effect in (effect for effect in sample.effects if effect.kind == "shape"):
                histograms += [(sample.name, f"{effect.name}Up", effect.up)]
                histograms += [(sample.name, f"{effect.name}Down", effect.down)]
        table += [f"{channel.name},{p},{s},{i},{y},0" for p, s, yields in histograms for i, y in enumerate(yields)]

    shapes += [f"shapes * {name} FAKE" for name, count in observed.items() if shapes and count != -1]
    names = list(dict.fromkeys(sample.name for sample in search.samples))
    entries, factors = {}, []
    for column, (where, sample, rate) in enumerate(columns):
        for effect in sample.effects:
            if effect.kind == "free":
                factors.append(f"{effect.name} rateParam {where} {sample.name} 1 [0,1000]")
            else:
                kind, entry = _card_entry(effect, rate)
                entries.setdefault(f"{effect.name} {kind}", ["-"] * len(columns))[column] = entry
        if sample.scaling in ("root", "mixing"):
            formula = "1-@0" if sample.scaling == "mixing" else f"{np.sign(rate)}*sqrt(@0)"
            factors.append(f"scaling_{column} rateParam {where} {sample.name} {formula} r")
    rows = [
        ["bin", *observed],
        ["observation", *observed.values()],
        ["bin", *(where for where, _, _ in columns)],
        ["process", *(sample.name for _, sample, _ in columns)],
        [
            "process",
            *((-1 if s.scaling in ("signal", "mixing") else 1) * (names.index(s.name) + 1) for _, s, _ in columns),
        ],
        ["rate", *(abs(rate) if sample.scaling == "root" else rate for _, sample, rate in columns)],
        *([name, *row] for name, row in entries.items()),
    ]
    lines = ["imax *", "jmax *", "kmax *", *shapes, *(" ".join(map(str, row)) for row in rows), *factors]
    return {"card.txt": "\n".join(lines)} | ({"shapes.csv": "\n".join(table)} if shapes else {})


def _card_entry(effect, rate):
    match effect.kind:
        case "asymmetric":
            return "lnN", f"{effect.down}/{effect.up}"
        case "shape":
            return "shape", 1
        case "control":
            return f"gmN {effect.up}", rate / effect.up
    return {"lognormal": "lnN", "flat": "lnU"}[effect.kind], effect.up

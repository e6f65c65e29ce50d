"""What `limitscan check` prints."""

from collections import defaultdict
from collections.abc import Sequence

from limitscan.inputs.files.tables.usage import usage_lines
from limitscan.inputs.points.grid import Point
from limitscan.inputs.scan import Scan
from limitscan.model.spec import MU, Channel, Model
from limitscan.words import counted

_LISTED = 12


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_LISTED]) + (f" and {len(names) - _LISTED} more" if len(names) > _LISTED else "")


def _axis(scan: Scan, axis: str) -> str:
    values = sorted(set(scan.columns[axis]))
    texts = [value if isinstance(value, str) else f"{value:.6g}" for value in values]
    if len(set(texts)) < len(texts):
        texts = [f"{value:.15g}" for value in values]
    if len(values) > 6 and not isinstance(values[0], str):
        return f"  {axis}: {len(values):,} values from {texts[0]} to {texts[-1]}"
    return f"  {axis}: {_some(texts)}"


def _size(model: Model) -> str:
    floating = [name for name, parameter in model.parameters.items() if not parameter.fixed and name != MU]
    n_bins = sum(channel.n_bins for channel in model.channels if channel.positions is None)
    per_bin = sum(int((p.size != 0).sum()) for channel in model.channels for p in channel.per_bin if not p.fixed)
    return (
        f"{counted(len(model.channels), 'channel')}, {counted(n_bins, 'bin') if n_bins else 'no bins'}, "
        f"{counted(len(floating) + per_bin, 'nuisance parameter')}" + (f" ({per_bin:,} per-bin)" if per_bin else "")
    )


def _rows(channel: Channel) -> str:
    rows = counted(channel.n_bins, "bin") if channel.positions is None else "unbinned"
    gaps = " and ".join(f"{low:g} to {high:g}" for low, high in channel.gaps)
    ends = "" if channel.edges is None else f" from {channel.edges[0]:g} to {channel.edges[-1]:g}"
    return rows + ends + (gaps and f" without {gaps}")


def _data(channel: Channel) -> str:
    if channel.observed is None:
        return "no data (blind or projected)"
    if channel.tabulated:
        return "ln L from a table"
    if channel.hidden:
        return "blind " + " and ".join(f"from {low:g} to {high:g}" for low, high in channel.hidden)
    # A model holds correlated measurements as independent combinations, whose sum means nothing.
    return f"{channel.observed.sum():.10g} observed" if channel.sigmas is None else "Gaussian measurements"


def _details(scan: Scan, combination: str, point: Point, model: Model) -> list[str]:
    lines = []
    for channel in model.channels:
        signals, backgrounds = (
            list(dict.fromkeys(s.name for s in channel.samples if s.is_signal == wanted)) for wanted in (True, False)
        )
        lines.append(
            f"  {channel.name}: {_rows(channel)}, {_data(channel)}; "
            f"signal: {_some(signals) or 'none'}; backgrounds: {_some(backgrounds) or 'none'}"
        )
    for label, fixed in (("parameters", False), ("fixed", True)):
        if names := [name for name, parameter in model.parameters.items() if parameter.fixed == fixed and name != MU]:
            lines.append(f"  {label}: {_some(names)}")
    owners: dict[str, list[str]] = defaultdict(list)
    for owner, part in scan.parts_at(point, combination).items():
        for name, parameter in part.parameters.items():
            owners[name] += [] if parameter.fixed or name == MU else [owner]
    shared: dict[str, list[str]] = defaultdict(list)
    for name, by in owners.items():
        if len(by) > 1:
            shared[", ".join(by)].append(name)
    lines += [f"  shared by {by}: {', '.join(names)}" for by, names in shared.items()]
    return lines + ["  shared: nothing"] * (not shared and len(scan.combinations[combination]) > 1)


def summarise(scan: Scan) -> str:
    """Build and check every model, and describe the scan. Each combination is shown at its first point."""
    first: dict[str, tuple[Point, Model]] = {}
    counts = dict.fromkeys(scan.combinations, 0)
    for point, combination, model in scan.models():
        first.setdefault(combination, (point, model))
        counts[combination] += 1
    lines = [f"{scan.name}: {counted(len(scan.points), 'point')}", *(_axis(scan, axis) for axis in scan.axes)]
    for combination, (point, model) in first.items():
        at = f" at {scan.describe(point)}:" if point else ""
        lines.append(f"combination {combination}: {counted(counts[combination], 'point')};{at} {_size(model)}")
        lines += _details(scan, combination, point, model)
    lines += [f"combination {name}: best expected of {', '.join(of)}" for name, of in scan.best_expected.items()]
    used = {channel for channels in scan.combinations.values() for channel in channels}
    if unused := [name for name in scan.config.channels if name not in used]:
        lines.append(f"in no combination: {', '.join(unused)}")
    # The number of rows that a list of events has left over would be a blinded count.
    lines += usage_lines(table for table in scan.tables if not (scan.is_blind and table.lists_events))
    lines += scan.notes
    labels = [label if label == method.name else f"{label} ({method.name})" for label, method in scan.methods.items()]
    return "\n".join([*lines, f"methods: {', '.join(labels)}"])

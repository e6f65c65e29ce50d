"""A typed sample as one program, in which each uncertainty is a factor."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from limitscan.inputs.channels.counts.effects import SampleBuilder
from limitscan.model.curves.interpolants import Rule, between_anchors
from limitscan.model.expressions import Node, constant, product, program
from limitscan.model.spec import Array, Sample

_ONE_SIGMA = np.array([-1.0, 0.0, 1.0])
_NEARLY_EMPTY = 1e-30  # the yield of a bin that only a variation fills: a shape is a factor on it


class _Variation(NamedTuple):
    anchors: Mapping[str, Array]
    templates: Array
    rule: Rule


def _variations(sample: SampleBuilder, anchors: Mapping[str, Array], rule: Rule) -> Iterator[_Variation]:
    nominal = sample.yields
    for name, (up, _) in sample.log_normal.items():
        yield _Variation({name: _ONE_SIGMA[1:]}, np.array([nominal, nominal * up]), "log")
    for name, (up, down) in sample.asymmetric.items():
        yield _Variation({name: _ONE_SIGMA}, np.array([nominal * down, nominal, nominal * up]), "log")
    for name, (up, down) in sample.shapes.items():
        if name in sample.gaussians:
            yield _Variation({name: _ONE_SIGMA[1:]}, np.array([nominal, up]), "linear")
        else:
            yield _Variation({name: _ONE_SIGMA}, np.array([down, nominal, up]), rule)
    if sample.templates is not None:
        yield _Variation(anchors, sample.templates, rule)


def as_product(sample: SampleBuilder, name: str, anchors: Mapping[str, Array], rule: Rule) -> Sample:
    """Return the sample. In a bin that is nominally empty, the variations add."""
    is_filled = sample.yields != 0
    factors: list[Node] = []
    added, is_added = constant(0.0), np.zeros(len(is_filled), bool)
    for places, templates, own_rule in _variations(sample, anchors, rule):
        ratios = np.divide(templates, sample.yields, out=np.ones(templates.shape), where=is_filled)
        first = ratios[..., is_filled.argmax(), None]
        is_one_factor = np.allclose(ratios[..., is_filled], first, rtol=1e-12, atol=0)
        factors.append(between_anchors(places, first if is_one_factor else ratios, own_rule))
        if (filled := templates * ~is_filled).any():
            added += between_anchors(places, filled / _NEARLY_EMPTY, own_rule)
            is_added |= filled.reshape(-1, len(is_filled)).any(axis=0)
    shape = product(sorted(factors, key=lambda node: node.size))
    yields = np.where(is_added, _NEARLY_EMPTY, sample.yields)
    return Sample(name, yields, tuple(sample.scales), shape=program(shape + added) if factors else None)

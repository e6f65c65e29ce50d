"""A new input format is one module and one line. This file is such a module."""

import json

import numpy as np
from by_hand import expected, refusal, scan_in

from limitscan.config.base import Name
from limitscan.config.channels import ImportSettings
from limitscan.inputs.channels import reader
from limitscan.inputs.points.patterns import FilePattern
from limitscan.inputs.schema import config_schema
from limitscan.inputs.summary import summarise
from limitscan.model.spec import MU, Channel, Model, Sample


class TripletSettings(ImportSettings):
    triplet: Name


class Reader(reader.ChannelReader[TripletSettings]):
    """A made-up format: the count, the signal and the background, as a JSON list."""

    Settings = TripletSettings

    def offered(self):
        self.files = FilePattern(self.settings.triplet, self.context)
        return self.files.offered()

    def model(self, point):
        count, signal, background = np.array(json.loads(self.context.sources.read(self.files.path(point))), float)
        samples = (Sample("s", signal, (MU,)), Sample("b", background))
        return Model((Channel(self.name, None if self.is_blind() else count, samples),))


def test_a_new_format_gets_points_combinations_blinding_scaling_and_a_schema(tmp_path, monkeypatch):
    monkeypatch.setitem(reader.KINDS, "triplet", __name__)
    config = "channels: {a: {triplet: '{m}.json', scale: 2}, b: {observed: 1, backgrounds: {b: 7}}}"
    scan = scan_in(tmp_path, config, **{"5_json": "[[3], [1], [2]]", "6_json": "[[3], [4], [2]]"})
    assert [expected(model, mu=1).tolist() for _, _, model in scan.models()] == [[6, 7], [12, 7]]
    assert "a: 1 bin, no data" in summarise(scan)
    assert tmp_path / "6.json" in scan.sources.files
    assert "Did you mean triplet?" in refusal(tmp_path, config.replace("triplet", "tripplet"))
    assert "TripletSettings" in config_schema()["$defs"]

import pytest

import limitscan


@pytest.fixture
def experiment(reference, tmp_path):
    """Load a config beside an experiment's public files."""

    def load(name, config):
        assert len(config.splitlines()) < 40
        for file in (reference / "experiments" / name).iterdir():
            (tmp_path / file.name).symlink_to(file)
        (tmp_path / "scan.yaml").write_text(config, encoding="utf-8")
        return limitscan.load(tmp_path / "scan.yaml")

    return load

"""The papers that a run should cite."""

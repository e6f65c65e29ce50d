"""The largest inputs that are read. Each is far above real use, and past it the input is refused at once."""

MAX_POINTS = 1_000_000
MAX_BINS = 5_000_000  # in one model; an unbinned channel's events count as bins
MAX_PARAMETERS = 10_000  # in one model, without the per-bin ones
MAX_ANCHORS = 100_000  # of one sample
MAX_FILE_BYTES = 1 << 30  # after decompression
MAX_TABLE_BYTES = 256 << 20
MAX_TABLE_CELLS = 30_000_000
MAX_HISTOGRAM_BYTES = 256 << 20
MAX_CARD_BYTES = 256 << 20
MAX_CONFIG_BYTES = 64 << 20
MAX_CONFIG_VALUES = 5_000_000  # counted as commas and lines, before any is parsed
MAX_MATRIX_ROWS = 2000
MAX_ALIAS_VALUES = 2_000_000  # what YAML aliases may add to a config
MAX_GRAPH_DEPTH = 80  # of functions within functions, in a workspace
MAX_QUADRATURE_NODES = 5_000_000  # in one integral
MAX_DEPTH = 50  # of nesting, in a config or a formula
MAX_WORKSPACE_BYTES = 1 << 30  # of one RooWorkspace, which is also ROOT's own limit
MAX_TAPE_NUMBERS = 1_000_000_000  # values and derivatives of all the steps of a model's shapes

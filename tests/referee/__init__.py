"""A slow second calculation of every result, from the papers and the manual. It shares no code with limitscan."""

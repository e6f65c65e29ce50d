# A search for a heavy resonance, Z' -> ee and Z' -> mumu. ALL NUMBERS ARE MADE UP.
#
#   limitscan check config.yaml     reads everything and describes the scan
#   limitscan run config.yaml       writes limits, figures and a report to results/zprime
#
# Paths are relative to this file. docs/config.md explains the keys.
name: zprime

points:
  mass: {from: 500, to: 3500, step: 100}    # or a list: [500, 750, 1000]

channels:
  # Each channel is a mass spectrum of 20 bins, falling from thousands of events to almost none.
  # A value is a number, a list with one number a bin, or a column of a table.
  ee:
    observed: {table: spectrum.csv, column: data, where: {channel: ee}}
    signal:
      # Events for a cross section of 1 fb. The table's `mass` column picks each point's rows.
      yields: {table: signal.csv, column: ee}
      uncertainties:
        lumi: 1.7%                          # one name is one nuisance parameter, across samples and channels
        electron_efficiency: 4%
    backgrounds:
      drell_yan:
        yields: {table: spectrum.csv, column: drell_yan, where: {channel: ee}}
        uncertainties:
          lumi: 1.7%
          electron_efficiency: 4%
          pdf:                              # a change of shape: the yields at +1 and -1 sigma
            up: {table: spectrum.csv, column: pdf_up, where: {channel: ee}}
            down: {table: spectrum.csv, column: pdf_down, where: {channel: ee}}
      top:
        yields: {table: spectrum.csv, column: top, where: {channel: ee}}
        uncertainties:
          lumi: 1.7%
          electron_efficiency: 4%
          top_cross_section: {up: +8%, down: -6%}

  mumu:
    observed: {table: spectrum.csv, column: data, where: {channel: mumu}}
    signal:
      yields: {table: signal.csv, column: mumu}
      uncertainties: {lumi: 1.7%, muon_efficiency: 6%}
    backgrounds:
      drell_yan:
        yields: {table: spectrum.csv, column: drell_yan, where: {channel: mumu}}
        uncertainties:
          lumi: 1.7%
          muon_efficiency: 6%
          pdf:
            up: {table: spectrum.csv, column: pdf_up, where: {channel: mumu}}
            down: {table: spectrum.csv, column: pdf_down, where: {channel: mumu}}
      top:
        yields: {table: spectrum.csv, column: top, where: {channel: mumu}}
        uncertainties: {lumi: 1.7%, muon_efficiency: 6%, top_cross_section: {up: +8%, down: -6%}}

methods:
  cls: {cl: 0.95}                           # CLs upper limits
  fc: {cl: 0.90}                            # Feldman-Cousins intervals

# What a signal strength of 1 stands for, so that limits come out as cross sections.
quantity:
  reference: 1.0
  unit: fb
  label: '$\sigma \times B(Z^\prime \to \ell\ell)$'

# Each theory gets its curve and its excluded masses. The table is interpolated in the logarithm.
theories:
  Benchmark:
    values: {table: theory.csv, column: cross_section}
    uncertainty: 8%

figures:
  status: Made-up data
  luminosity: 139
  energy: 13
  labels: {mass: '$m_{Z^\prime}$ [GeV]'}

# To try next:
# blind: true                               # leave the data unread, and give expected limits only
# combinations: {ee: [ee], mumu: [mumu], all: [ee, mumu]}

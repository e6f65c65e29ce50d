# Made-up inputs on which a limit-setting tool can give a wrong number in silence. The format is that of ../cases.yaml, and:
# `files` are written beside the config, as is the folder files/. `table` names another table than `limits`.
# A cell [low, high] is a range. `or_refuse`: a refusal that holds these words is right too.
# `never_says`: text that is in no output. `source`: where the right value comes from.
- name: a narrow peak on a known background is not one count
  stage: statistics
  config: |
    points: {mass: [125]}
    channels:
      spectrum:
        edges: {from: 100, to: 170, step: 2}
        observed: [20,20,20,20,20,20,20,20,20,20,20,20,45,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20]
        signal: {shape: gaussian, width: 1.04}
        backgrounds: {flat: [20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20]}
    methods: {cls: {}}
  rows:
  - {observed: 46.39, expected: 14.04}
  rtol: 0.08
  source: the asymptotic formulae by hand
- name: nor is its significance
  stage: statistics
  config: |
    points: {mass: [125]}
    channels:
      spectrum:
        edges: {from: 100, to: 170, step: 2}
        observed: [20,20,20,20,20,20,20,20,20,20,20,20,45,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20]
        signal: {shape: gaussian, width: 1.04}
        backgrounds: {flat: [20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20,20]}
    methods: {discovery: {}}
  rows:
  - {significance: 4.5}
  rtol: 0.03
  table: discovery
  source: the same
- name: a flat nuisance that absorbs some signal
  stage: statistics
  config: |
    channels:
      a: {datacard: card.txt}
    methods: {cls: {calculator: asymptotic, bands: [68%, 95%]}}
  files:
    card.txt: |
      imax 1
      jmax 1
      kmax 1
      bin sr
      observation 200
      bin sr sr
      process sig bkg
      process 0 1
      rate 10 200
      flat lnU - 1.2
  rows:
  - {observed: 6.235, expected: 6.235}
  rtol: 0.01
  source: Combine, and a closed form
- name: one count with a free background, CLs
  stage: statistics
  config: |
    points: {mass: [100]}
    channels:
      sr: {observed: 500, signal: 20, backgrounds: {b: {yields: 480, uncertainties: {u: free}}}}
    methods: {cls: {}}
  rows:
  - {observed: 27.256, expected: 27.256}
  rtol: 0.03
  source: a closed form, and pyhf
- name: a free factor on the signal leaves no limit
  stage: statistics
  config: |
    points: {mass: [100]}
    channels:
      a: {datacard: card.txt}
    methods: {cls: {}, fc: {}}
  files:
    card.txt: |
      imax *
      jmax *
      kmax *
      bin x y
      observation 420 260
      bin x x y y
      process sig b sig b
      process 0 1 0 1
      rate 5 400 20 230
      u lnN - 1.05 - 1.05
      ks rateParam * sig 1
  rows:
  - {method: cls, observed: .inf, expected: .inf}
  - {method: fc, observed: .inf}
  rtol: 0.002
  source: q = 0 at every mu
- name: ABCD card with few events and ranges from 0
  stage: statistics
  config: |
    points: {mass: [100]}
    channels:
      a: {datacard: card.txt}
    methods: {cls: {}}
  files:
    card.txt: |
      imax *
      jmax *
      kmax *
      bin A B C D
      observation 1 2 1 3
      bin A A B B C C D D
      process sig bkg sig bkg sig bkg sig bkg
      process 0 1 0 1 0 1 0 1
      rate 1 1 0 1 0 1 0 1
      a rateParam A bkg (@0*@1/@2) b,c,d
      b rateParam B bkg 2 [0,50]
      c rateParam C bkg 1 [0,50]
      d rateParam D bkg 3 [0,50]
  rows:
  - observed: [3.75, 4.6]
  rtol: 0.05
  source: 3.89 from frequentist toys by hand; keeping ties may add to it
- name: an excess that the scale uncertainty can reach
  stage: statistics
  config: |
    points:
      mass: [1000]
    channels:
      c:
        edges: {from: 950, to: 1050, step: 4}
        observed: [165, 141, 176, 162, 148, 147, 133, 150, 151, 153, 133, 152, 152, 124, 148, 166, 183, 189, 180, 173, 142, 156, 152, 146, 169]
        signal:
          shape: gaussian
          width: 5
          uncertainties: {}
          scale_uncertainties: {scale: 1%}
        backgrounds:
          b: [150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0,
            150.0, 150.0, 150.0]
    methods: {cls: {calculator: asymptotic}, bayes: {}}
  rows:
  - {method: cls, observed: 185.5}
  - {method: bayes, observed: 183.6}
  rtol: 0.02
  source: a grid in mu and the scale
- name: its significance
  stage: statistics
  config: |
    points:
      mass: [1000]
    channels:
      c:
        edges: {from: 950, to: 1050, step: 4}
        observed: [165, 141, 176, 162, 148, 147, 133, 150, 151, 153, 133, 152, 152, 124, 148, 166, 183, 189, 180, 173, 142, 156, 152, 146, 169]
        signal:
          shape: gaussian
          width: 5
          uncertainties: {}
          scale_uncertainties: {scale: 1%}
        backgrounds:
          b: [150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0,
            150.0, 150.0, 150.0]
    methods: {discovery: {calculator: asymptotic}}
  rows:
  - {significance: 4.636}
  rtol: 0.01
  table: discovery
  source: the same
- name: its posterior, with more parameters
  stage: statistics
  config: |
    points:
      mass: [1000]
    channels:
      c:
        edges: {from: 950, to: 1050, step: 4}
        observed: [165, 141, 176, 162, 148, 147, 133, 150, 151, 153, 133, 152, 152, 124, 148, 166, 183, 189, 180, 173, 142, 156, 152, 146, 169]
        signal:
          shape: gaussian
          width: 5
          uncertainties: {lumi: 1%, eff: 1%}
          scale_uncertainties: {scale: 1%}
        backgrounds:
          b: [150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0, 150.0,
            150.0, 150.0, 150.0]
    methods: {bayes: {}}
  rows:
  - {observed: 183.6}
  rtol: 0.03
  source: the same; two 1% uncertainties hardly matter
- name: a one-sided shape gives a second minimum
  stage: statistics
  config: |
    channels:
      c:
        observed: [918, 337, 174]
        signal: [5, 15, 20]
        backgrounds:
          b: {yields: [900, 400, 150], uncertainties: {model: {up: [905, 356, 135], down: [916, 369, 147]}}}
    methods: {cls: {calculator: asymptotic}}
  rows:
  - {observed: 3.585}
  rtol: 0.01
  source: a grid
- name: toys leave a saddle where up equals down
  stage: statistics
  config: |
    channels:
      sr:
        observed: 20
        signal: 1
        backgrounds: {b: {yields: 20, uncertainties: {jer: {up: [14], down: [14]}}}}
    methods: {cls: {calculator: toys, nuisances: hybrid}}
  rows:
  - {observed: 16.75, expected: 13.31}
  rtol: 0.05
  source: sums over all counts
- name: no false five sigma from a one-sided systematic
  stage: statistics
  config: |
    channels:
      sr:
        observed: 1170
        signal: 100
        backgrounds: {b: {yields: 1000, uncertainties: {jer: {up: [920], down: [920]}}}}
    methods: {discovery: {}}
  rows:
  - significance: [4.7, 5.0]
  rtol: 0.01
  table: discovery
  source: 4.93 from the frequentist sum; the formulae give 5.23
- name: a signal r(1 - r) is not excluded at r = 1
  stage: statistics
  config: |
    channels:
      a: {datacard: card.txt}
    methods: {cls: {}}
  files:
    card.txt: |
      imax 1
      jmax 1
      kmax 1
      bin          mixed
      observation  400
      bin          mixed  mixed
      process      sig    bkg
      process      0      1
      rate         300    400
      lumi  lnN    1.02   1.02
      other rateParam mixed sig 1-@0 r
  rows:
  - cls_observed: 1.0
    observed: [0.8, .inf]
  rtol: 0.01
  never_says: μ = 1 is excluded
  source: there is no signal at r = 1
- name: interference in a card leaves its window
  stage: statistics
  config: |
    channels:
      a: {datacard: card.txt}
    methods: {cls: {}}
  files:
    card.txt: |
      imax 1
      jmax 2
      kmax 1
      bin sr
      observation 1500
      bin sr sr sr
      process sig sbi bkg
      process 0 2 3
      rate 100 300 1200
      lumi lnN - - 1.01
      g rateParam sr sbi 1-sqrt(@0) r
  rows:
  - {observed: 10.55}
  rtol: 0.05
  source: r = 9 predicts the data exactly; the same model typed
- name: an unrelated channel changes nothing
  stage: statistics
  config: |
    channels:
      sr: {observed: 1, signal: {yields: 1, uncertainties: {lumi: 2%}}, backgrounds: {b: 0.05}}
      unrelated: {observed: 100, backgrounds: {top: {yields: 100, uncertainties: {top: 10%}}}}
    combinations: {alone: [sr], both: [sr, unrelated]}
    methods: {cls: {}}
  rows:
  - {combination: alone, observed: 4.7}
  - {combination: both, observed: 4.7}
  rtol: 0.05
  source: the Poisson closed form
- name: with no event, no uncertainty takes a limit below 2.996
  stage: statistics
  config: |
    points: {mass: [100]}
    channels:
      sr: {observed: 0, signal: {yields: 1, uncertainties: {eff: 20%}}, backgrounds: {b: {yields: 0.5, uncertainties: {u: {sigma: 0.4}}}}}
    methods: {cls: {}}
  rows:
  - observed: [2.94, 3.5]
  rtol: 0.06
  source: 3.10 by averaging over the efficiency, 3.34 from frequentist toys that keep ties
- name: one event on a tiny background from a control channel
  stage: statistics
  config: |
    points: {mass: [100]}
    channels:
      sr: {observed: 1, signal: 1, backgrounds: {b: {yields: 0.01, uncertainties: {u: free}}}}
      cr: {observed: 100, backgrounds: {b: {yields: 100, uncertainties: {u: free}}}}
    methods: {cls: {}, fc: {}}
  rows:
  - {method: cls, observed: 4.734}
  - {method: fc, observed: 4.347}
  rtol: 0.06
  source: closed form, and a construction by hand at b = 0.01
- name: an uncertainty does not improve a limit
  stage: statistics
  config: |
    channels:
      sr: {observed: 1, signal: 1, backgrounds: {b: {yields: 2, uncertainties: {norm: 50%}}}}
    methods: {cls: {}}
  rows:
  - observed: [3.75, 4.3]
    expected: [4.7, 5.7]
  rtol: 0.01
  source: 3.82 and 4.82 without it
- name: many small control counts do not add up to a bias
  stage: statistics
  config: |
    channels:
      sr:
        observed: [1, 2, 0, 0, 2, 0, 0, 0, 2, 0, 0, 1, 0, 2, 2, 1, 0, 0, 1, 0, 2, 0, 1, 0, 1, 0, 1, 1, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0]
        signal: [0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025,
          0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025]
        backgrounds:
          bkg:
            yields: [0.1, 0.4, 0.2, 0.2, 0.6, 0.2, 0.4, 0.5, 0.2, 0.3, 0.3, 0.4, 0.5, 0.5, 0.3, 0.7, 0.2, 0.6, 0.3, 0.3, 0.4, 0.4, 0.3, 0.2, 0.2, 0.2, 0.1, 0.4, 0.2,
              0.2, 0.3, 0.4, 0.1, 0.3, 0.3, 0.2, 0.3, 0.4]
            uncertainties:
              'off':
                control_events: [1, 4, 2, 2, 6, 2, 4, 5, 2, 3, 3, 4, 5, 5, 3, 7, 2, 6, 3, 3, 4, 4, 3, 2, 2, 2, 1, 4, 2, 2, 3, 4, 1, 3, 3, 2, 3, 4]
      z17:
        observed: 0
        signal: 0.025
        backgrounds:
          bkg:
            yields: 0
            uncertainties:
              off17: {control_events: 0, transfer: 0.1}
      z27:
        observed: 0
        signal: 0.025
        backgrounds:
          bkg:
            yields: 0
            uncertainties:
              off27: {control_events: 0, transfer: 0.1}
    methods:
      cls: {}
  rows:
  - observed: [15.5, 18.8]
  rtol: 0.01
  source: 16.4 from frequentist toys, which cover; hybrid ones exclude the true signal 9.7% of the time
- name: CLs at mu = 1 agrees with the limit
  stage: statistics
  config: |
    points: {s: [300]}
    channels:
      sr: {observed: 3, signal: {yields: {formula: s}, uncertainties: {eff: {sigma: {formula: 0.55 * s}}}}, backgrounds: {b: 3}}
    methods: {cls: {calculator: toys, nuisances: hybrid}}
  rows:
  - {cls_observed: 0.0355}
  rtol: 0.25
  source: quadrature
- name: a gap in an unbinned window
  stage: statistics
  config: |
    channels:
      ge:
        edges: [1930, 2099, 2109, 2190]
        unbinned: true
        observed: {events: [1960, 1990, 2060, 2150]}
        signal: {shape: gaussian, position: 2039, width: 1.8}
        backgrounds: {flat: [3.4, 0, 1.6]}
    methods: {fc: {}}
  rows:
  - {observed: 2.12}
  rtol: 0.06
  source: the same with 1e-9 in the gap
- name: no event, and a free flat background
  stage: statistics
  config: |
    channels:
      ge:
        edges: [1950, 2350]
        unbinned: true
        observed: {events: []}
        signal: {shape: gaussian, position: 2039, width: 1.1}
        backgrounds: {flat: {yields: [1], uncertainties: {B: free}}}
    methods: {fc: {}}
  rows:
  - {observed: 2.44}
  rtol: 0.06
  source: Feldman and Cousins, n = b = 0
- name: a histogram saved with its fill buffer
  stage: inputs
  config: |
    channels:
      a: {datacard: card.txt}
    methods: {cls: {calculator: asymptotic, bands: [68%, 95%]}}
  files:
    card.txt: |
      imax *
      jmax *
      kmax *
      shapes * * files/buffered_th1.root $PROCESS $PROCESS_$SYSTEMATIC
      bin sr
      observation -1
      bin sr sr sr
      process sig bkg top
      process 0 1 2
      rate -1 -1 -1
      n lnN - 1.1 1.1
  rows:
  - {observed: 1.402}
  rtol: 0.005
  source: Combine
- name: the last of two extArg lines counts
  stage: inputs
  config: |
    channels:
      a: {datacard: card.txt}
    methods: {cls: {calculator: asymptotic, bands: [68%, 95%]}}
  files:
    card.txt: |
      imax *
      jmax *
      kmax *
      bin sr
      observation 14
      bin sr sr
      process sig bkg
      process 0 1
      rate 4 12
      n lnN - 1.1
      k extArg 1 [const]
      k extArg 2 [const]
      f rateParam sr sig @0*1 k
  rows:
  - {observed: 1.274}
  rtol: 0.005
  or_refuse: [k]
  source: Combine
- name: MH is the scanned mass
  stage: inputs
  config: |
    points: {mass: [250]}
    channels:
      a: {datacard: card.txt}
    methods: {cls: {calculator: asymptotic, bands: [68%, 95%]}}
  files:
    card.txt: |
      imax *
      jmax *
      kmax *
      bin sr
      observation 14
      bin sr sr
      process sig bkg
      process 0 1
      rate 4 12
      n lnN - 1.1
      MH extArg 125 [const]
      f rateParam sr sig 125./@0 MH
  rows:
  - {observed: 5.095}
  rtol: 0.005
  source: Combine
- name: ROOT divides whole numbers as integers
  stage: inputs
  config: |
    channels:
      a: {datacard: card.txt}
    methods: {cls: {calculator: asymptotic, bands: [68%, 95%]}}
  files:
    card.txt: |
      imax *
      jmax *
      kmax *
      bin sr
      observation 14
      bin sr sr
      process sig bkg
      process 0 1
      rate 4 12
      x param 1 0.1
      f rateParam sr bkg (1+1/2)*@0 x
  rows:
  - {observed: 2.556}
  rtol: 0.005
  or_refuse: [1/2]
  source: Combine
- name: the range of shape2
  stage: inputs
  config: |
    channels:
      a: {datacard: card.txt}
    methods: {cls: {calculator: asymptotic, bands: [68%, 95%]}}
  files:
    card.txt: |
      imax *
      jmax *
      kmax *
      shapes * * files/shape2_range.root $PROCESS $PROCESS_$SYSTEMATIC
      bin sr
      observation -1
      bin sr sr
      process sig bkg
      process 0 1
      rate -1 -1
      j shape2 - 1
  rows:
  - {observed: 0.93}
  rtol: 0.005
  source: Combine
- name: freeze sees only the lines above it
  stage: inputs
  config: |
    channels:
      a: {datacard: card.txt}
    methods: {cls: {calculator: asymptotic, bands: [68%, 95%]}}
  files:
    card.txt: |
      imax *
      jmax *
      kmax *
      bin sr
      observation 14
      bin sr sr
      process sig bkg
      process 0 1
      rate 4 12
      bkg_n lnN - 1.3
      nuisance edit freeze bkg_.*
      bkg_k rateParam sr sig 1 [0.5,1.5]
  rows:
  - {observed: 4.967}
  rtol: 0.005
  or_refuse: [bkg_k]
  source: Combine
- name: another object in the file has a slash in its name
  stage: inputs
  config: |
    channels:
      a: {datacard: card.txt}
    methods: {cls: {calculator: asymptotic, bands: [68%, 95%]}}
  files:
    card.txt: |
      imax *
      jmax *
      kmax *
      shapes * * files/slash_in_name.root $PROCESS $PROCESS_$SYSTEMATIC
      bin sr
      observation -1
      bin sr sr
      process sig bkg
      process 0 1
      rate -1 -1
      n lnN - 1.1
  rows:
  - {observed: 1.153}
  rtol: 0.005
  source: Combine
- name: a shapefactor on channels of different lengths
  stage: inputs
  config: |
    channels:
      a: {histfactory: workspace.json}
    methods: {cls: {calculator: asymptotic}}
  files:
    workspace.json: |
      {"channels": [{"name": "cr", "samples": [{"name": "bkg", "data": [50.0, 30.0, 10.0], "modifiers": [{"name": "sf", "type": "shapefactor", "data": null}]}]}, {"name": "sr", "samples": [{"name": "sig", "data": [2.0, 6.0], "modifiers": [{"name": "mu", "type": "normfactor", "data": null}]}, {"name": "bkg", "data": [20.0, 10.0], "modifiers": [{"name": "sf", "type": "shapefactor", "data": null}]}]}], "observations": [{"name": "cr", "data": [55.0, 28.0, 9.0]}, {"name": "sr", "data": [21.0, 12.0]}], "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": [{"name": "mu", "bounds": [[0, 60]]}]}}], "version": "1.0.0"}
  rows:
  - {observed: 1.648}
  rtol: 0.005
  source: pyhf
- name: one histosys twice on a sample
  stage: inputs
  config: |
    points: {mass: [100]}
    channels:
      a: {histfactory: workspace.json}
    methods: {cls: {}}
  files:
    workspace.json: |
      {"channels": [{"name": "sr", "samples": [{"name": "s", "data": [10.0, 20.0], "modifiers": [{"name": "mu", "type": "normfactor", "data": null}]}, {"name": "b", "data": [200.0, 150.0], "modifiers": [{"name": "jes", "type": "histosys", "data": {"hi_data": [210.0, 180.0], "lo_data": [190.0, 120.0]}}, {"name": "jes", "type": "histosys", "data": {"hi_data": [202.0, 153.0], "lo_data": [198.0, 147.0]}}]}]}], "observations": [{"name": "sr", "data": [210, 150]}], "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": []}}], "version": "1.0.0"}
  rows:
  - {observed: 3.4735, expected: 3.1799}
  rtol: 0.01
  or_refuse: [jes]
  source: the two merged by hand
- name: 'a label that starts with # is no comment'
  stage: inputs
  config: |
    channels:
      sr:
        observed: {table: t.csv, column: data}
        signal: {table: t.csv, column: sig}
        backgrounds: {b: {table: t.csv, column: bkg}}
    methods: {cls: {calculator: asymptotic}}
  files:
    t.csv: |
      channel,data,sig,bkg
      ee,30,6.2,28
      #mu#mu,35,9.1,33
      e#mu,10,1.5,11
  rows:
  - {observed: 1.2122}
  rtol: 0.002
  or_refuse: ['#mu#mu']
- name: a label that equals a title does not end the table
  stage: inputs
  config: |
    channels:
      sr:
        observed: {table: t.csv, column: data}
        signal: {table: t.csv, column: sig}
        backgrounds: {b: {table: t.csv, column: bkg}}
    methods: {cls: {calculator: asymptotic}}
  files:
    t.csv: |
      SR,data,sig,bkg
      CR1,200,0.1,190
      CR2,170,0.1,180
      SR,5,6,4
      VR,10,1,11
  rows:
  - {observed: 1.0201}
  rtol: 0.002
- name: a total is no bin
  stage: inputs
  config: |
    channels:
      sr:
        observed: {table: t.csv, column: data}
        signal: {table: t.csv, column: sig}
        backgrounds: {b: {table: t.csv, column: bkg}}
    methods: {cls: {calculator: asymptotic}}
  files:
    t.csv: |
      region,data,sig,bkg
      A,30,6,28
      B,35,9,33
      Grand Total,65,15,61
  rows:
  - {observed: 1.3105}
  rtol: 0.002
  or_refuse: [otal]
- name: an axis that pandas saved as the index
  stage: inputs
  config: |
    points: {mass: [500, 750, 1000]}
    channels:
      sr:
        observed: {table: files/indexed.parquet, column: data}
        signal: {table: files/indexed.parquet, column: sig}
        backgrounds: {b: {table: files/indexed.parquet, column: bkg}}
    methods: {cls: {calculator: asymptotic}}
  rows:
  - {mass: 750, observed: 2.8141}
  rtol: 0.002
- name: a commented header over a text column
  stage: inputs
  config: |
    points: {mass: [500, 750]}
    channels:
      sr: {observed: 3, signal: {table: t.dat, column: sig}, backgrounds: {b: 2}}
    methods: {cls: {calculator: asymptotic}}
  files:
    t.dat: |
      # mass model sig
      500 zp 6.2
      750 zp 3.1
  rows: &id001
  - {mass: 750, observed: 1.7155}
  rtol: 0.002
- name: a line of units under the header
  stage: inputs
  config: |
    points: {mass: [500, 750]}
    channels:
      sr: {observed: 3, signal: {table: t.dat, column: sig}, backgrounds: {b: 2}}
    methods: {cls: {calculator: asymptotic}}
  files:
    t.dat: |
      # mass sig
      # GeV events
      500 6.2
      750 3.1
  rows: *id001
  rtol: 0.002
- name: a remark after a row
  stage: inputs
  config: |
    points: {mass: [500, 750]}
    channels:
      sr: {observed: 3, signal: {table: t.dat, column: sig}, backgrounds: {b: 2}}
    methods: {cls: {calculator: asymptotic}}
  files:
    t.dat: |
      mass sig
      500 6.2 # new
      750 3.1
  rows: *id001
  rtol: 0.002
- name: control region is no slip for signal region
  stage: inputs
  config: |
    channels:
      sr: {observed: [3, 1], signal: {table: t.csv, column: sig, where: {region: signal region}}, backgrounds: {b: [2, 1]}}
    methods: {cls: {calculator: asymptotic}}
  files:
    t.csv: |
      region,sig
      signal region,6.2
      signal region,3.1
      control region,0.1
  rows:
  - {observed: 0.6287}
  rtol: 0.002
- name: blinded data are no axis
  stage: inputs
  config: |
    points: {table: t.csv}
    blind: true
    channels:
      sr: {signal: {table: t.csv, column: sig}, backgrounds: {b: {table: t.csv, column: bkg}}}
    methods: {cls: {calculator: asymptotic}}
  files:
    t.csv: |
      data,mass,sig,bkg
      4317,500,90,4300
      1288,750,50,1300
  or_refuse: [t.csv]
  never_says: '4317'
- name: points that differ are not merged
  stage: inputs
  config: |
    points: {f: {from: 4100000000, to: 4100000010, step: 1}}
    channels: {c: {observed: 0, sigma: 1, signal: 1}}
    methods: {cls: {}}
  rows:
  - {f: 4100000007, observed: 1.96}
  rtol: 0.002
  or_refuse: [points]
- name: a narrow excluded range keeps its digits
  stage: inputs
  config: |
    points: {freq: [4100.001, 4100.002, 4100.003, 4100.004]}
    channels:
      c: {observed: {4100.001: 3, 4100.002: 0, 4100.003: 0, 4100.004: 3}, sigma: 1, signal: 3}
    methods: {cls: {}}
  never_says: 4100 to 4100;

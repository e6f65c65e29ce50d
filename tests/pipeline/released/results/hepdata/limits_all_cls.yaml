independent_variables:
- header: {name: mass}
  values:
  - value: 100
  - value: 200
dependent_variables:
- header: {name: $\mu$}
  qualifiers: [{name: Limit, value: Observed}, {name: Level, value: 95% CL}]
  values:
  - value: 3.5735
  - value: 2.3823
- header: {name: $\mu$}
  qualifiers: [{name: Limit, value: Expected -2 sigma}, {name: Level, value: 95% CL}]
  values:
  - value: 1.6422
  - value: 1.0948
- header: {name: $\mu$}
  qualifiers: [{name: Limit, value: Expected -1 sigma}, {name: Level, value: 95% CL}]
  values:
  - value: 2.2393
  - value: 1.4929
- header: {name: $\mu$}
  qualifiers: [{name: Limit, value: Expected}, {name: Level, value: 95% CL}]
  values:
  - value: 3.1847
  - value: 2.1231
- header: {name: $\mu$}
  qualifiers: [{name: Limit, value: Expected +1 sigma}, {name: Level, value: 95% CL}]
  values:
  - value: 4.5873
  - value: 3.0582
- header: {name: $\mu$}
  qualifiers: [{name: Limit, value: Expected +2 sigma}, {name: Level, value: 95% CL}]
  values:
  - value: 6.4163
  - value: 4.2776

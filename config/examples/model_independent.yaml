# Limits on the events of any signal in three regions, whose background a control region measures.
# All numbers are made up.
channels:
  control:
    observed: 412
    backgrounds:
      top: {yields: 380, uncertainties: {top_rate: free}}
  loose:
    observed: 131
    signal: 1                   # marks a signal region; its size does not matter
    backgrounds:
      top: {yields: 110, uncertainties: {top_rate: free, transfer: 8%}}
  medium:
    observed: 14
    signal: 1
    backgrounds:
      top: {yields: 15.5, uncertainties: {top_rate: free, transfer: 12%}}
  tight:
    observed: 5
    signal: 1
    backgrounds:
      top: {yields: 1.7, uncertainties: {top_rate: free, transfer: 25%}}
methods:
  model_independent: {luminosity: 139}      # in inverse femtobarns, for the visible cross section

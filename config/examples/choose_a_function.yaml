# Which order does the background function need, and how much false signal does it find if the truth is another
# function? See f_test_orders.parquet and bias.parquet, or the report. All numbers are made up.
points:
  mass: {from: 1500, to: 3500, step: 500}
channels:
  dijet:
    edges: {from: 1000, to: 5000, count: 61, log: true}
    observed: [51295, 45423, 39238, 34557, 30317, 26306, 22961, 19949, 17531, 15118, 13378, 11471, 9931, 8689, 7413,
               6440, 5662, 4925, 4221, 3598, 3185, 2737, 2296, 1999, 1745, 1455, 1250, 1024, 928, 824, 701, 589, 524,
               384, 325, 277, 220, 199, 154, 146, 121, 98, 84, 67, 54, 44, 42, 24, 23, 27, 14, 12, 11, 13, 5, 5, 2, 3,
               4, 2]
    signal: {shape: gaussian, width: 5%}
    backgrounds:
      qcd: {shape: dijet, order: 2, sqrt_s: 13000}
methods:
  f_test: {}
  bias: {generate: {shape: power_law, order: 3}}
  bias_with_signal: {method: bias, generate: {shape: power_law, order: 3}, inject: 200}

# For three-layer models on large graphs, such as products-gat, where a trial is dear and seeds differ little.
search:
  trials: 24
  seeds: 5

csa.scheme: [random, identity, history]
csa.layers: [[1], [2], [3], [1, 2]]
csa.weight: {low: 0.05, high: 1, log: true}

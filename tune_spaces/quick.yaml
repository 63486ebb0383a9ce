# A first look at whether CSA helps: a dozen trials, then the verdict.
search:
  trials: 12

csa.scheme: [random, identity, history]
csa.layers: [[1], [2], [1, 2]]
csa.weight: {low: 0.05, high: 2, log: true}

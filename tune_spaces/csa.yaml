# Lambda x scheme x layers, with everything else as the recipe has it.
search:
  trials: 60

csa.scheme: [none, dummy, random, identity, history]
csa.layers: [[1], [2], [1, 2]]
csa.weight: {low: 0.01, high: 4, log: true}

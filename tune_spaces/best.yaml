# The best model for a graph: `csa-dist tune best default`. The first trial is the recipe as it is.
search:
  minutes: 15
  seeds: 3
  recipe_first: true

model.layers: [1, 2, 3, 4, 6]
model.width: [32, 64, 128]
model.heads: [1, 2]
model.skip: [true, false]
model.norm: [batch, layer]
model.label_share: [0, 0.5, 0.75]
model.dropout: {low: 0.1, high: 0.7}
model.input_dropout: {low: 0, high: 0.7}
model.attention_dropout: [0, 0.3, 0.5]
train.learning_rate: {low: 0.003, high: 0.03, log: true}
train.label_smoothing: [0, 0.1]
csa.scheme: [none, identity, history]
csa.weight: {low: 0.02, high: 0.5, log: true}

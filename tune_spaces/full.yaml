# CSA together with the learning rate, dropout, width and depth.
search:
  trials: 150

train.learning_rate: {low: 0.0005, high: 0.03, log: true}
model.dropout: {low: 0, high: 0.7}
model.width: [8, 16, 32, 64]
model.layers: [2, 3]

csa.scheme: [none, dummy, random, identity, history]
csa.layers: [[1], [2], [3], [1, 2]] # layer 3 is tried only where the model has one
csa.weight: {low: 0.01, high: 4, log: true}

# The default model at the size of the leaderboard's, with label input. It has not been run on ogbn-products.
data: {source: ogbn-products}
model: {name: deepgat, layers: 3, heads: 4, width: 64, bins: 1, dropout: 0.4, input_dropout: 0.1, label_share: 0.5}
sampling: {fanout: 10}
csa: {scheme: none}
train:
  epochs: 200
  batch_size: 1024
  optimizer: adamw
  learning_rate: 0.003
  weight_decay: 0.01
  warmup_steps: 200
  decay_steps: 19000
  clip_norm: 1
  label_smoothing: 0.1
  averaging: 0.99
eval: {every: 2}

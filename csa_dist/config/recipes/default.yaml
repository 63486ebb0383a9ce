# For a graph that is new to you, of any size. docs/accuracy.md says how `auto` chooses, and what it scores.
model:
  name: deepgat
  heads: 1
  layers: auto
  width: auto
  skip: auto
  norm: auto
  bins: auto
  label_share: auto
  dropout: auto
  input_dropout: auto
  attention_dropout: auto
  trees: true
sampling: {fanout: auto}
csa: {scheme: none, weight: 0.1, offset: true}
train:
  epochs: auto
  patience: auto
  batch_size: auto
  learning_rate: auto
  label_smoothing: auto
  averaging: 0.95
eval: {every: auto}

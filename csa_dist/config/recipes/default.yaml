# For a graph that is new to you, of any size. docs/tutorial.md says how it was chosen.
model: {name: gatv2, layers: 2, heads: 4, width: 16, skip: true, dropout: 0.3}
sampling: {fanout: 10}
csa: {scheme: history, layers: [1], weight: 0.4}
# A small graph is stopped by patience, after enough epochs of a step or two; a large one by max_steps.
train: {epochs: 1000, patience: 50, max_steps: 5000, batch_size: 512, learning_rate: 0.01}

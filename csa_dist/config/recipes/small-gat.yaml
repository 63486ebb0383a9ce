# Full-batch GAT for graphs of a few thousand nodes, as in the CSA paper's experiments.
data: {source: cora}
model: {name: gat, layers: 2, heads: 8, width: 8, output_heads: 1, skip: false, dropout: 0.5, input_dropout: 0.5}
sampling: {fanout: all}
csa: {scheme: history, layers: [1], weight: 0.4}
train: {epochs: 120, batch_size: null, learning_rate: 0.01, weight_decay: 0.0005}

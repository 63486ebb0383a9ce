# Full-batch FAGCN for graphs of a few thousand nodes, where neighbours may be unlike each other.
data: {source: chameleon}
model: {name: fagcn, layers: 2, width: 32, residual: 0.4, dropout: 0.5, input_dropout: 0.5, attention_dropout: 0.5}
sampling: {fanout: all}
csa: {scheme: history, layers: [1], weight: 0.4}
train: {epochs: 300, patience: 50, batch_size: null, learning_rate: 0.01, weight_decay: 0.00005}

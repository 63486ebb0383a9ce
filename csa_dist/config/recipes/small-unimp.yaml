# Full-batch UniMP for graphs of a few thousand nodes. Label input is off, since Cora validated worse with it:
# model.label_share=0.3 turns it on.
data: {source: cora}
model: {name: unimp, layers: 2, heads: 2, width: 16, output_heads: 1, dropout: 0.5, input_dropout: 0.5}
sampling: {fanout: all}
csa: {scheme: history, layers: [1], weight: 0.4}
train: {epochs: 120, patience: 20, batch_size: null, learning_rate: 0.01, weight_decay: 0.0005}

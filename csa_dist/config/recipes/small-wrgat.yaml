# Full-batch WRGAT with its authors' settings, for graphs of a few thousand nodes whose neighbours are unlike.
data: {source: texas}
model: {name: wrgat, layers: 2, width: 128, relations: 10, dropout: 0.5}
sampling: {fanout: all}
csa: {scheme: history, layers: [1], weight: 0.4}
train: {epochs: 300, patience: 50, batch_size: null, learning_rate: 0.01, weight_decay: 0.00005}

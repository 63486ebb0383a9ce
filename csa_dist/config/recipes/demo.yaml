# A small sampled GAT with CSA-III on a generated graph. Needs no download.
data: {source: demo}
model: {name: gat, layers: 2, heads: 4, width: 16, skip: true, dropout: 0.2}
sampling: {fanout: 10}
csa: {scheme: history, layers: [1], weight: 0.4}
train: {epochs: 10, batch_size: 256, learning_rate: 0.01}

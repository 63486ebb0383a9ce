# UniMP's recipe for ogbn-products, with label input, and CSA-III on layer 1.
data: {source: ogbn-products}
model: {name: unimp, layers: 3, heads: 4, width: 128, output_heads: 4, dropout: 0.3, label_share: 0.625}
sampling: {fanout: 10}
csa: {scheme: history, layers: [1], weight: 0.4}
train: {epochs: 100, batch_size: 1500, learning_rate: 0.001}

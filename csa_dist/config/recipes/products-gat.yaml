# OGB's leaderboard recipe for neighbour-sampled GAT on ogbn-products, with CSA-III on layer 1.
# Lambda is below the paper's 0.4, which validated worse on Amazon Computers: see docs/study.md.
data: {source: ogbn-products}
model: {name: gat, layers: 3, heads: 4, width: 128, output_heads: 4, skip: true, dropout: 0.5}
sampling: {fanout: 10}
csa: {scheme: history, layers: [1], weight: 0.1}
train: {epochs: 100, batch_size: 512, learning_rate: 0.001}

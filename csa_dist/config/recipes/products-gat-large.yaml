# products-gat for 8 or 16 GPUs, which get 1,024 or 512 seeds each. The batch is 16 times as large, so the
# learning rate is 4 times as high (the square-root rule for Adam). It has not been tuned on ogbn-products.
data: {source: ogbn-products}
model: {name: gat, layers: 3, heads: 4, width: 128, output_heads: 4, skip: true, dropout: 0.5}
sampling: {fanout: 10}
csa: {scheme: history, layers: [1], weight: 0.4}
train: {epochs: 250, batch_size: 8192, learning_rate: 0.004}
eval: {every: 5}

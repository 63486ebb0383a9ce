# products-gat for 8 or 16 GPUs, which get 1,024 or 512 seeds each. The batch is 16 times as large, so the
# learning rate is 4 times as high (the square-root rule for Adam). It has not been run on ogbn-products.
extends: products-gat
train: {epochs: 250, batch_size: 8192, learning_rate: 0.004}
eval: {every: 5}

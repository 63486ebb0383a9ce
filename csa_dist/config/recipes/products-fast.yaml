# products-gat's model on fewer neighbours, which layer-neighbour sampling shares between destinations.
# Validation and the final scores see as many as before. It has not been run on ogbn-products.
extends: products-gat
sampling: {method: labor, fanout: [10, 5, 5]}

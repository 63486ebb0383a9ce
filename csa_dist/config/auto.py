"""The keys that may be `auto`, to be chosen from the graph."""

AUTO = "auto"
CHOOSABLE = (
    *("model.layers", "model.width", "model.skip", "model.norm", "model.bins", "model.label_share"),
    *("model.dropout", "model.input_dropout", "model.attention_dropout", "sampling.fanout", "eval.every"),
    *("train.epochs", "train.patience", "train.batch_size", "train.learning_rate", "train.label_smoothing"),
)

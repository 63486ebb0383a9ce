"""From a finished run to tables of predictions and explanations, under the user's own ids."""

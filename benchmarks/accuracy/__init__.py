"""The scores of `default` and of `tune best`, beside published ones and the trees."""

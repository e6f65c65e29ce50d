"""From a config to stored results and tables: plan, keys, store, worker, gather."""

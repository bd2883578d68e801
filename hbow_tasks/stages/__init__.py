"""One module a stage: plan its jobs, read the store, compute, write."""

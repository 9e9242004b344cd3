"""Tasks, batches, workers, memory and checkpoints. Nothing here is statistics."""

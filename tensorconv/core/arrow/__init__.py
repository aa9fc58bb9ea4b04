"""The bridge between the tree and Arrow. Only a job that needs pyarrow imports it."""

"""The default store: a file, which the processes of one machine can share."""

"""The process and its socket: start-up, the app, TLS and worker processes."""

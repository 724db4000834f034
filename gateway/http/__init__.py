"""What stands between the network and the APIs: access, limits, TLS and worker processes."""

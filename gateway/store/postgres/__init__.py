"""The store that gateways on several machines can share."""

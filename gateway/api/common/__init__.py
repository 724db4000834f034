"""What the APIs share: reading a body, sending a reply, and common fields and errors."""

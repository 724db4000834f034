"""The subcommands of `callgate`."""

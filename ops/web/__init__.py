"""The HTTP API and its page. `access` loads no web framework, so that every command may use it."""

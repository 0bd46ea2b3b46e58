"""The HTTP API and its page. `access` and `relay` load no web framework, so that commands may use them."""

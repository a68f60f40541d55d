"""Lines as accounts: getting one, its secret, its settings and its directory entry."""

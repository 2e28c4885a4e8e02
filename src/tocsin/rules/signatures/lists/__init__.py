"""Lists of addresses, networks, domains, URLs, mail addresses and hashes."""

"""Messages between two parties, over mutual TLS with pinned certificates.

`encoding` turns a message into bytes, `certificates` makes identities, `tls` connects two of them, and `channel`
carries messages over the connection without ever hanging.
"""

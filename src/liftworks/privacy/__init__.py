"""What lets two parties compute together without showing their data. Nothing here opens a socket."""

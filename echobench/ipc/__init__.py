"""The one way to start a worker process (`worker`), and to talk to it (`line`, `messages`)."""

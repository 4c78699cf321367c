"""Talking to a reader: the messages that it is sent, its replies, and the answers in them."""

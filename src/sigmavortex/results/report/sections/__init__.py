"""What the report says: a file per topic, with that topic's tables and figures. `contents.py` orders them."""

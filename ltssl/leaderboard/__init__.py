"""Tables made from records. Nothing here is stored, so it may change freely."""

"""One evaluation as a web page that needs no other file."""

"""One module for each format of labels, and what they share. `data.load` is the way in."""

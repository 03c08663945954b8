"""Images, video and files of results, with no framework loaded."""

"""Images, from the URL in a request to the pixels that an engine takes."""

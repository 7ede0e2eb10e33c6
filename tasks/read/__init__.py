"""From files of any format and layout to feeds of one shape."""

"""From files of any format and layout to model tables of one shape."""

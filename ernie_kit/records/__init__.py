"""Files of labelled rows, whose columns have roles such as `text` and `label`."""

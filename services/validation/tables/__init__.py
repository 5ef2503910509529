"""Tables as people save them: workbooks, separated text and JSON."""

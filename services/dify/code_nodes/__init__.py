"""The Python that runs inside Dify's code nodes, and the bundling that puts it there."""

"""From what a file holds, a table, arrays or a recording, to samples × neurons and a target."""

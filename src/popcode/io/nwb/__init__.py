"""NWB 2, through pynwb. Importing this folder imports pynwb, which takes a while, so do it late."""

"""What the wheel needs beside the program itself. This is no interface for other code."""

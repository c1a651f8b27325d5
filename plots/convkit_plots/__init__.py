"""Result files in, figures and one HTML page out.

reader turns files into the records of results; findings puts what they show into sentences;
each module in figures draws on a sheet; page lays it all out; report writes the folder.
"""
